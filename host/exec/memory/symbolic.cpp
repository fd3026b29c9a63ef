// Addresses that come from data.
//
// A read of a symbolic tensor that nothing writes is one term, however many places it may touch. Any other access is
// made once for each place, under the condition that the address is that one.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "exec/instructions/sensitivity.h"
#include "exec/memory/addressing.h"
#include "term/cases.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

constexpr std::size_t kMostPlaces = 4096;

bool has_home(const Value& pointer) {
  return pointer.tag.allocation != AllocationId{} && pointer.tag.allocation != kAnyAllocation;
}

}  // namespace

void Addressing::resolve_symbolic(const Address& address, std::span<const std::pair<Lane, Value>> bases, Visit visit,
                                  Visit choose) {
  term::Store& store = context_.store();
  std::optional<Lookup> pending;
  TermId pending_sum;
  for (const auto& [lane, base] : bases) {
    const unsigned width = address.base.width;
    const TermId word = context_.values.word(base.with(Drift::none), width);
    const TermId sum = store.make(Op::word_add, word, store.word(width, address.offset));
    if (sum != pending_sum) note_address(store, sum);
    const bool repeats = pending && sum == pending_sum && base.tag.allocation == pending->home.id &&
                         base.tag.drift == pending->drift && context_.strands[lane].path == pending->path;
    std::optional<Lookup> next = repeats ? pending : as_lookup(address, lane, sum, base);
    pending_sum = sum;
    if (pending && !(next && next->joins(*pending))) look_up(address, *pending, visit);
    pending = std::move(next);
    if (pending) {
      targets_.push_back({lane, pending->path, static_cast<std::int64_t>(pending->form.constant)});
    } else {
      enumerate(address, lane, sum, base, choose);
    }
  }
  if (pending) look_up(address, *pending, visit);
}

std::optional<Addressing::Lookup> Addressing::as_lookup(const Address& address, Lane lane, TermId sum,
                                                        const Value& base) {
  if (!has_home(base) || !memory_.can_look_up(base.tag.allocation)) return std::nullopt;
  const Path path = context_.strands[lane].path;
  Lookup lookup{home_of(address, 0, base.tag.allocation), base.tag.drift, path,
                term::Linear::of(context_.store(), sum, context_.paths.premises(path))};
  lookup.form.constant -= lookup.home.start;
  const term::WordRange spread = lookup.form.spread();
  const bool is_few =
      std::min<__int128_t>(spread.high - spread.low, lookup.home.bytes) <= term::kFewPlaces * spread.step;
  const bool is_near = lookup.form.constant + kMaxElements <= 2 * kMaxElements;
  if (is_few || !is_near || !lookup.form.moves_by(element_bytes(lookup.home))) return std::nullopt;
  return lookup;
}

unsigned Addressing::element_bytes(const Home& home) const {
  return byte_size(context_.store().tensors()[layout_[home.id].tensor].type);
}

void Addressing::look_up(const Address& address, const Lookup& lookup, Visit visit) {
  const auto [least, most] = std::ranges::minmax(targets_, {}, &Target::offset);
  const term::WordRange spread = lookup.form.spread();
  const __int128_t first = least.offset + spread.low;
  const __int128_t last = most.offset + spread.high;
  Drift drift = Drift::none;
  if (first >= 0 && last + address.bytes <= lookup.home.bytes) {
    drift =
        guard(address, lookup.home, lookup.drift, static_cast<std::int64_t>(first), static_cast<std::int64_t>(last));
  } else {
    context_.values.drifts().pin(lookup.drift);
    for (const Target& target : {least, most}) oblige(address, lookup, target, Trouble::out_of_bounds);
  }
  for (const Target& target : targets_) {
    if (!lookup.form.moves_by(address.alignment()) || !lookup.home.aligns(address, target.offset))
      oblige(address, lookup, target, Trouble::misaligned);
  }
  visit({lookup.home.id, drift, targets_, lookup.form.in_units_of(context_.store(), element_bytes(lookup.home))});
  targets_.clear();
}

void Addressing::oblige(const Address& address, const Lookup& lookup, const Target& target, Trouble trouble) {
  term::Store& store = context_.store();
  const TermId moving = lookup.form.in_units_of(store, 1);
  const TermId offset = store.make(Op::word_add, moving, store.word(64, target.offset));
  const std::uint64_t starts = lookup.home.bytes + 1 - std::min<std::uint64_t>(address.bytes, lookup.home.bytes + 1);
  const unsigned low_bits = std::countr_zero(address.alignment());
  const TermId is_right = trouble == Trouble::out_of_bounds
                              ? store.make(Op::less_unsigned, offset, store.word(64, starts))
                              : store.make(Op::word_equal, store.extract(moving, 0, low_bits),
                                           store.word(low_bits, -(target.offset + lookup.home.skew)));
  Fault fault = context_.fault(trouble, target.lane, address.deed);
  fault.place = {lookup.home.id, target.offset, trouble == Trouble::misaligned ? address.alignment() : address.bytes};
  fault.offset = offset;
  context_.fail(context_.paths.both(target.path, context_.paths.where(store.negation(is_right))), std::move(fault));
}

void Addressing::enumerate(const Address& address, Lane lane, TermId sum, const Value& base, Visit choose) {
  term::Store& store = context_.store();
  const Path path = context_.strands[lane].path;
  const unsigned width = address.base.width;
  const auto target_at = [&](TermId condition, std::uint64_t bits, const Home& home) {
    return Target{lane, context_.paths.both(path, context_.paths.where(condition)),
                  static_cast<std::int64_t>(bits - home.start)};
  };

  // A pointer that is chosen among several allocations may be anywhere.
  const Home only = has_home(base) ? home_of(address, 0, base.tag.allocation) : Home{.bytes = low_mask(width)};
  const auto cases =
      term::cases_of(store, sum, only.start, only.start + only.bytes - 1, kMostPlaces, context_.paths.premises(path));
  if (!cases || !has_home(base) || cases->outside != term::kFalse) context_.values.drifts().pin(base.tag.drift);
  if (!cases) {
    const std::string what = fmt::format(
        "an address from data that may take over {} values, other than in a read of a symbolic tensor that nothing "
        "writes",
        kMostPlaces);
    return context_.fail(path, context_.fault(Trouble::unmodelled, lane, address.deed, what));
  }
  report(address, target_at(cases->outside, cases->value_outside, only), only);
  for (const auto& [condition, bits] : cases->inside) {
    const Home home = home_of(address, bits, base.tag.allocation);
    const Target target = target_at(condition, bits, home);
    if (target.path == Path::never) continue;
    if (home.admits(address, target.offset)) {
      targets_.push_back(target);
      flush(address, home, base.tag.drift, choose);
    } else {
      context_.values.drifts().pin(base.tag.drift);
      report(address, target, home);
    }
  }
}

}  // namespace kerneq::exec
