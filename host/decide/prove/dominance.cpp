#include "decide/prove/dominance.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <cmath>
#include <vector>

#include "term/round.h"

namespace kerneq::prove {
namespace {

using exact::Rational;
using term::Op;
using term::TermId;

std::optional<Rational> finite_literal(const term::Store& store, TermId real) {
  const auto value = store.literal_value(real);
  return value && std::isfinite(*value) ? std::optional(Rational::of(*value)) : std::nullopt;
}

/// A number that the real is never below, as an epsilon in a maximum makes it. It is 0 if none is seen.
Number least_of(const term::Store& store, TermId real, int depth = 6) {
  if (const auto value = store.literal_value(real)) return std::isfinite(*value) && *value > 0 ? *value : 0;
  const Op op = store.op(real);
  if (depth == 0 || (op != Op::max && op != Op::multiply)) return 0;
  const Number first = least_of(store, store.left(real), depth - 1);
  const Number second = least_of(store, store.right(real), depth - 1);
  return op == Op::max ? std::max(first, second) : first * second * (1 - 0x1p-60L);
}

/// A part of its operand that a rounding keeps, if that is far from underflowing.
std::optional<Rational> kept_by_rounding(const term::Store& store, TermId rounded) {
  const std::optional<term::RoundingError> error = term::error_of(term::stamp_of_round(store, rounded));
  if (!error || error->relative > 0.125 ||
      !(least_of(store, store.left(rounded)) * error->relative > 2 * error->absolute))
    return std::nullopt;
  return Rational(1) - Rational(2) * Rational::of(error->relative);
}

}  // namespace

/// Multiplies the quotient by the term, or divides it. False if that takes a second dividend or divisor.
bool Dominance::gather(TermId real, bool is_inverted, int depth, Quotient& quotient) const {
  if (const auto value = finite_literal(store_, real)) {
    if (value->is_zero()) return false;
    quotient.scale = is_inverted ? quotient.scale / *value : quotient.scale * *value;
    return true;
  }
  if (const Op op = store_.op(real); depth > 0 && (op == Op::multiply || op == Op::divide)) {
    const term::Operands in = store_.operands(real);
    Quotient opened = quotient;
    if (gather(in[0], is_inverted, depth - 1, opened) &&
        gather(in[1], is_inverted != (op == Op::divide), depth - 1, opened)) {
      quotient = std::move(opened);
      return true;
    }
  }
  return std::exchange(is_inverted ? quotient.divisor : quotient.dividend, real) == term::kOne;
}

const Dominance::Shares& Dominance::shares_of(TermId divisor) {
  constexpr std::size_t kMostKept = 1 << 20;
  if (kept_ > kMostKept) {
    shares_.clear();
    kept_ = 0;
  }
  const auto [known, is_new] = shares_.try_emplace(divisor);
  if (!is_new) return known->second;

  // The divisor is at least each pending term times its share.
  std::vector<std::pair<TermId, Rational>> pending{{divisor, Rational(1)}};
  absl::flat_hash_set<TermId> seen;
  while (!pending.empty()) {
    budget_.poll();
    const auto [term, share] = std::move(pending.back());
    pending.pop_back();
    if (term.is_variable() || !seen.insert(term).second) continue;
    const Op op = store_.op(term);
    const term::Operands in = store_.operands(term);
    if (op == Op::abs) known->second.try_emplace(in[0], share);
    if (op == Op::max) pending.insert(pending.end(), {{in[0], share}, {in[1], share}});
    if (const auto kept = op == Op::round ? kept_by_rounding(store_, term) : std::nullopt)
      pending.emplace_back(in[0], share * *kept);
    if (op != Op::add && op != Op::multiply && op != Op::divide) continue;
    for (std::size_t side = op == Op::divide ? 1 : 0; side < 2; ++side) {
      const auto value = finite_literal(store_, in[side]);
      if (!value || value->sign() <= 0) continue;
      pending.emplace_back(in[1 - side], op == Op::add ? share : op == Op::divide ? share / *value : share * *value);
    }
  }
  kept_ += 1 + known->second.size();
  return known->second;
}

Interval Dominance::range(TermId real) {
  constexpr int kDepth = 3;
  Quotient quotient;
  if (!real.has(TermId::kPartial) || !gather(real, false, kDepth, quotient)) return {};
  if (const Op op = store_.op(quotient.divisor); op != Op::max && op != Op::add && op != Op::abs && op != Op::round)
    return {};
  const Shares& shares = shares_of(quotient.divisor);
  const auto found = shares.find(quotient.dividend);
  if (found == shares.end()) return {};
  const Rational bound = (quotient.scale.sign() < 0 ? -quotient.scale : quotient.scale) / found->second;
  const Number near = bound.approximate();
  if (!(near > 1e-300L && near < 1e300L)) return {};
  const Number most = Rational::of(near) == bound ? near : near * (1 + 1e-17L);
  return Interval::between(-most, most);
}

}  // namespace kerneq::prove
