#include "exec/grid/drift.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace kerneq::exec {
namespace {

std::uint64_t raw(Drift drift) { return static_cast<std::uint64_t>(drift); }
std::uint64_t raw(std::int64_t value) { return static_cast<std::uint64_t>(value); }

}  // namespace

template <class Atom>
Drift Drifts::intern_atom(const AtomKey& key, const Atom& atom, double pace) {
  const auto [known, is_new] = atoms_.try_emplace(key, Drift(entries_.size()));
  if (is_new) {
    entries_.push_back({Form{{known->second, 1}}, atom, {}, pace});
    forms_.emplace(entries_.back().form, known->second);
  }
  return known->second;
}

Drift Drifts::intern(const Form& form) {
  if (form.empty()) return Drift::none;
  const auto [known, is_new] = forms_.try_emplace(form, Drift(entries_.size()));
  if (!is_new) return known->second;
  constexpr double kRoundoff = 1e-12;
  double pace = 0;
  double size = 0;
  for (const auto& [atom, coefficient] : form) {
    const double part = static_cast<double>(static_cast<std::int64_t>(coefficient)) * entries_[raw(atom)].pace;
    pace += part;
    size += std::abs(part);
  }
  entries_.push_back({.form = form, .pace = std::abs(pace) > kRoundoff * size ? pace : 0});
  return known->second;
}

Drift Drifts::make(const atom::Axis& axis) { return intern_atom({0, axis.axis}, axis, 1); }

Drift Drifts::make(const atom::Ticket& ticket) { return intern_atom({4}, ticket); }

Drift Drifts::make(const atom::Turn& turn) {
  const Drift atom = intern_atom({5, turn.number}, turn);
  first_turn_ = std::min(first_turn_, atom);
  this->turn(atom) = turn;
  return atom;
}

std::int64_t Drifts::coefficient(Drift drift, Drift atom) const {
  const auto* part = std::ranges::find(form(drift), atom, &Form::value_type::first);
  return part == form(drift).end() ? 0 : static_cast<std::int64_t>(part->second);
}

Drift Drifts::without_turns(Drift drift, absl::FunctionRef<bool(const atom::Turn&, std::int64_t)> drops) {
  if (drift < first_turn_) return drift;
  // What is computed from trials alone is 0 too. Left in, it would give each remainder a stream of its own.
  constexpr int kDeepest = 6;
  const auto vanishes = [&](const auto& self, Drift input, int depth) -> bool {
    const Entry& entry = entries_[raw(input)];
    if (input < first_turn_ || depth > kDeepest) return input == Drift::none;
    if (const auto* turn = std::get_if<atom::Turn>(&entry.atom))
      return (turn->use == atom::Turn::Use::trial || turn->use == atom::Turn::Use::ended) && drops(*turn, 0);
    bool all = !std::holds_alternative<atom::Axis>(entry.atom) && !std::holds_alternative<atom::Ticket>(entry.atom);
    for_each_input(entry, [&](Drift below) { all = all && self(self, below, depth + 1); });
    return all;
  };
  Form kept;
  for (const auto& part : form(drift)) {
    const auto* turn = std::get_if<atom::Turn>(&entries_[raw(part.first)].atom);
    if (!(turn != nullptr ? drops(*turn, static_cast<std::int64_t>(part.second)) : vanishes(vanishes, part.first, 0)))
      kept.push_back(part);
  }
  return kept.size() == form(drift).size() ? drift : intern(kept);
}

Drift Drifts::make(const atom::Quotient& quotient) {
  // Within these bounds no sum below overflows, and a form's wrapped value is its true one or a multiple of 2^64 off.
  constexpr std::int64_t kRoomy = std::int64_t{1} << 61;
  confine(quotient.drift, -kRoomy, kRoomy);
  Form divided = form(quotient.drift);
  const auto divides = [&](const auto& part) { return static_cast<std::int64_t>(part.second) % quotient.divisor == 0; };
  if (!std::ranges::all_of(divided, divides)) {
    return intern_atom({1, raw(quotient.drift), raw(quotient.remainder), raw(quotient.divisor)}, quotient,
                       entries_[raw(quotient.drift)].pace / static_cast<double>(quotient.divisor));
  }
  for (auto& part : divided) part.second = raw(static_cast<std::int64_t>(part.second) / quotient.divisor);
  const Drift exact = intern(divided);
  confine(exact, -kRoomy / quotient.divisor, kRoomy / quotient.divisor);
  return exact;
}

Drift Drifts::make(const atom::Operation& operation) {
  const auto& [op, width, values, drifts] = operation;
  const std::uint64_t kind = static_cast<std::uint64_t>(op) << 8U | width;
  return intern_atom({2, kind, values[0], values[1], raw(drifts[0]) << 32U | raw(drifts[1])}, operation);
}

Drift Drifts::make(const atom::Lookup& lookup) {
  return intern_atom({3, std::bit_cast<std::uintptr_t>(lookup.tensor), raw(lookup.element), raw(lookup.drift)}, lookup);
}

Drift Drifts::combine(Drift a, std::int64_t factor, Drift b) {
  if (b == Drift::none || factor == 0) return a;
  if (a == Drift::none && factor == 1) return b;
  Form sum = form(a);
  for (const auto& [atom, coefficient] : form(b)) {
    auto* at = std::ranges::lower_bound(sum, atom, {}, &Form::value_type::first);
    if (at == sum.end() || at->first != atom) at = sum.insert(at, {atom, 0});
    at->second += raw(factor) * coefficient;
    if (at->second == 0) sum.erase(at);
  }
  return intern(sum);
}

std::uint64_t Drifts::first_dividend(Drift drift, std::int64_t divisor, std::uint64_t value, std::uint64_t spread) {
  const std::uint64_t first = first_dividends_.try_emplace({drift, divisor}, value).first->second;
  const std::uint64_t distance = std::max(first, value) - std::min(first, value);
  return distance <= spread || static_cast<double>(distance) < 2 * entries_[raw(drift)].pace - 1 ? first : value;
}

unsigned Drifts::zero_bits(Drift drift) const {
  std::uint64_t any = 0;
  for (const auto& part : form(drift)) any |= part.second;
  return std::countr_zero(any);
}

void Drifts::confine(Drift drift, __int128_t low, __int128_t high) {
  if (drift == Drift::none) return;
  Interval& guard = entries_[raw(drift)].guard;
  if (low > guard.low) guard.low = static_cast<std::int64_t>(low);
  if (high < guard.high) guard.high = static_cast<std::int64_t>(high);
}

void Drifts::align(Drift drift, std::uint64_t alignment) {
  if (zero_bits(drift) >= static_cast<unsigned>(std::countr_zero(alignment))) return;
  const auto divisor = static_cast<std::int64_t>(alignment);
  pin(combine(drift, -divisor, make(atom::Quotient{drift, 0, divisor})));
}

}  // namespace kerneq::exec
