// Addresses that come from data.
//
// In a tensor, the part that comes from data stays a term, an `Index`, however many places it may reach: see indexed.h.
// Any other access is made once for each place, under the condition that the address is that one.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <numeric>

#include "exec/instructions/sensitivity.h"
#include "exec/memory/addressing.h"
#include "term/cases.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

/// That the strands of one instruction may have between them.
constexpr std::size_t kMostPlacesTogether = 1 << 21;

bool has_home(const Value& pointer) {
  return pointer.tag.allocation != AllocationId{} && pointer.tag.allocation != kAnyAllocation;
}

/// The values of an address that is a choice among pointers, as from a table of them, plus an offset.
std::optional<term::Cases> cases_of_chosen(term::Store& store, TermId sum, std::size_t most,
                                           const term::Premises& premises) {
  term::Linear offset = term::Linear::of(store, sum, premises);
  const auto* chosen = std::ranges::find_if(offset.parts, [&](const term::Linear::Part& part) {
    return part.factor == 1 && store.op(part.word) == Op::select && store.width(part.word) == 64;
  });
  if (chosen == offset.parts.end()) return std::nullopt;
  const auto pointers = term::cases_of(store, chosen->word, 0, low_mask(64), most, premises);
  if (!pointers || pointers->inside.empty()) return std::nullopt;
  offset.parts.erase(chosen);
  const auto steps =
      term::cases_of(store, offset.in_units_of(store, 1), 0, low_mask(64), most / pointers->inside.size(), premises);
  if (!steps) return std::nullopt;
  term::Cases cases;
  for (const term::Case& pointer : pointers->inside) {
    for (const term::Case& step : steps->inside)
      cases.inside.push_back(
          {store.both(pointer.condition, step.condition), pointer.value + step.value + offset.constant});
  }
  return cases;
}

}  // namespace

void Addressing::resolve_symbolic(const Address& address, std::span<const std::pair<Strand, Value>> bases, Visit visit,
                                  Visit choose) {
  term::Store& store = context_.store();
  std::optional<Lookup> pending;
  TermId pending_sum;
  for (const auto& [strand, base] : bases) {
    const unsigned width = address.base.width;
    const TermId word = context_.values.word(base.with(Drift::none), width);
    const TermId sum = store.make(Op::word_add, word, store.word(width, address.offset));
    if (sum != pending_sum) note_address(store, sum);
    const bool repeats = pending && sum == pending_sum && base.tag.allocation == pending->home.id &&
                         base.tag.drift == pending->drift && context_.states[strand].path == pending->path;
    std::optional<Lookup> next = repeats ? pending : as_lookup(address, strand, sum, base);
    pending_sum = sum;
    if (pending && !(next && next->joins(*pending))) look_up(address, *pending, visit);
    pending = std::move(next);
    if (pending) {
      targets_.push_back({strand, pending->path, static_cast<std::int64_t>(pending->form.constant)});
    } else {
      enumerate(address, strand, sum, base, std::max(kMostPlaces, kMostPlacesTogether / bases.size()), choose);
    }
  }
  if (pending) look_up(address, *pending, visit);
}

std::optional<Addressing::Lookup> Addressing::as_lookup(const Address& address, Strand strand, TermId sum,
                                                        const Value& base) {
  if (!has_home(base) || layout_[base.tag.allocation].space != Space::global) return std::nullopt;
  const Path path = context_.states[strand].path;
  Lookup lookup{home_of(address, 0, base.tag.allocation, 0), base.tag.drift, path,
                term::Linear::of(context_.store(), sum, context_.paths.premises(path))};
  lookup.form.constant -= lookup.home.start;
  const term::WordRange spread = lookup.form.spread();
  const auto steps = static_cast<std::uint64_t>(std::min<__int128_t>(spread.high - spread.low, lookup.home.bytes) /
                                                std::max<__int128_t>(spread.step, 1));
  const bool is_near = lookup.form.constant + kMaxElements <= 2 * kMaxElements;
  // A choice among a few constants may span many more.
  if (context_.store().constant_arms(sum) != 0 && !memory_.can_look_up(lookup.home.id, address.access_kind))
    return std::nullopt;
  if (!is_near || !lookup.form.moves_by(element_bytes(lookup.home))) return std::nullopt;
  return memory_.takes_index(lookup.home.id, address.access_kind, steps) ? std::optional(lookup) : std::nullopt;
}

unsigned Addressing::element_bytes(const Home& home) const {
  return byte_size(context_.store().tensors()[layout_[home.id].tensor].type);
}

/// Its range is cut down to the steps that can lead from an offset that is at most `furthest` away into the tensor.
Index Addressing::index_of(const Lookup& lookup, std::int64_t furthest) const {
  std::int64_t stride = 0;
  for (const term::Linear::Part& part : lookup.form.parts)
    stride = static_cast<std::int64_t>(std::gcd(part.factor < 0 ? -std::uint64_t(part.factor) : part.factor, stride));
  if (stride <= 0 || stride > kMaxElements) stride = element_bytes(lookup.home);
  Index index{lookup.form};
  index.form.constant = 0;
  for (term::Linear::Part& part : index.form.parts) part.factor /= stride;
  index.word = index.form.in_units_of(context_.store(), 1);
  index.stride = stride / element_bytes(lookup.home);
  index.elements = lookup.form.in_units_of(context_.store(), element_bytes(lookup.home));
  const term::WordRange spread = index.form.spread();
  const std::int64_t most = (furthest + static_cast<std::int64_t>(lookup.home.bytes)) / stride + 1;
  index.low = static_cast<std::int64_t>(std::clamp<__int128_t>(spread.low, -most, most));
  index.high = static_cast<std::int64_t>(std::clamp<__int128_t>(spread.high, -most, most));
  return index;
}

void Addressing::look_up(const Address& address, const Lookup& lookup, Visit visit) {
  const auto [least, most] = std::ranges::minmax(targets_, {}, &Target::offset);
  const term::WordRange spread = lookup.form.spread();
  const __int128_t first = least.offset + spread.low;
  const __int128_t last = most.offset + spread.high;
  const auto size = static_cast<std::int64_t>(lookup.home.bytes);
  Drifts& drifts = context_.values.drifts();
  if (first >= 0 && last + address.bytes <= size) {
    guard(address, lookup.home, lookup.drift, static_cast<std::int64_t>(first), static_cast<std::int64_t>(last));
  } else {
    drifts.confine(lookup.drift, -size, size);
    drifts.align(lookup.drift, address.alignment());
    for (const Target& target : {least, most}) oblige(address, lookup, target, FaultCategory::out_of_bounds);
  }
  for (const Target& target : targets_) {
    if (!lookup.form.moves_by(address.alignment()) || !lookup.home.aligns(address, target.offset))
      oblige(address, lookup, target, FaultCategory::misaligned);
  }
  const Index index = index_of(lookup, std::max(-least.offset, most.offset) + size);
  // Only a wrong index is so large that its product wraps, and a read of an untouched input follows it there.
  constexpr __int128_t kWrapping = __int128_t{1} << 62U;
  if (std::max(-spread.low, spread.high) > kWrapping && !memory_.can_look_up(lookup.home.id, address.access_kind)) {
    term::Store& store = context_.store();
    const TermId steps = store.make(Op::word_add, index.word, store.word(64, -index.low));
    const TermId is_beyond = store.make(Op::less_unsigned, store.word(64, index.high - index.low), steps);
    context_.fail(context_.paths.both(lookup.path, context_.paths.where(is_beyond)),
                  context_.fault(FaultCategory::unmodelled, least.strand, address.access_kind,
                                 "an address from data that wraps"));
  }
  visit({lookup.home.id, lookup.drift, targets_, &index});
  targets_.clear();
}

void Addressing::oblige(const Address& address, const Lookup& lookup, const Target& target, FaultCategory category) {
  term::Store& store = context_.store();
  const TermId moving = lookup.form.in_units_of(store, 1);
  const TermId offset = store.make(Op::word_add, moving, memory_.position(lookup.home.id, target.offset, lookup.drift));
  const std::uint64_t starts = lookup.home.bytes + 1 - std::min<std::uint64_t>(address.bytes, lookup.home.bytes + 1);
  const unsigned low_bits = std::countr_zero(address.alignment());
  const TermId is_right = category == FaultCategory::out_of_bounds
                              ? store.make(Op::less_unsigned, offset, store.word(64, starts))
                              : store.make(Op::word_equal, store.extract(moving, 0, low_bits),
                                           store.word(low_bits, -(target.offset + lookup.home.skew)));
  Fault fault = context_.fault(category, target.strand, address.access_kind);
  fault.place = {lookup.home.id, target.offset,
                 category == FaultCategory::misaligned ? address.alignment() : address.bytes};
  fault.offset = offset;
  context_.fail(context_.paths.both(target.path, context_.paths.where(store.negation(is_right))), std::move(fault));
}

/// The addresses in an array, or in the same array of each CTA that the access can reach.
std::optional<term::Cases> Addressing::cases_in(const Address& address, const Home& own, TermId sum, std::size_t most,
                                                const term::Premises& premises) {
  term::Store& store = context_.store();
  auto cases = term::cases_of(store, sum, own.start, own.start + own.bytes - 1, most, premises);
  if (!cases || !address.spans_cluster || layout_[own.id].space != Space::shared) return cases;
  for (unsigned rank = 0; rank < context_.cluster.size; ++rank) {
    if (rank == layout_[own.id].rank) continue;
    const std::uint64_t start = own.start - layout_[own.id].base + layout_[layout_.in_rank(own.id, rank)].base;
    const auto more = term::cases_of(store, sum, start, start + own.bytes - 1, most, premises);
    if (!more) return std::nullopt;
    cases->inside.insert(cases->inside.end(), more->inside.begin(), more->inside.end());
    cases->outside = store.both(cases->outside, more->outside);
  }
  return cases;
}

void Addressing::enumerate(const Address& address, Strand strand, TermId sum, const Value& base, std::size_t most,
                           Visit choose) {
  term::Store& store = context_.store();
  const Path path = context_.states[strand].path;
  const unsigned width = address.base.width;
  const auto target_at = [&](TermId condition, std::uint64_t bits, const Home& home) {
    return Target{strand, context_.paths.both(path, context_.paths.where(condition)),
                  static_cast<std::int64_t>(bits - home.start)};
  };

  // A pointer that is chosen among several allocations may be anywhere.
  const unsigned rank = context_.rank_of(strand);
  Address in_own_cta = address;
  in_own_cta.spans_cluster = false;
  const Home only = has_home(base) ? home_of(in_own_cta, 0, base.tag.allocation, rank) : Home{.bytes = low_mask(width)};
  const term::Premises premises = context_.paths.premises(path);
  auto cases = cases_in(address, only, sum, most, premises);
  if (!cases && !has_home(base) && width == 64) cases = cases_of_chosen(store, sum, most, premises);
  if (!cases || !has_home(base) || cases->outside != term::kFalse) context_.values.drifts().pin(base.tag.drift);
  if (!cases) {
    const bool reads =
        has_home(base) && (address.access_kind == AccessKind::read || address.access_kind == AccessKind::cached_read);
    const Fault doubt =
        context_.fault(reads ? FaultCategory::schedule : FaultCategory::unmodelled, strand, address.access_kind,
                       fmt::format("an address from data whose over {} values would have to be listed", most));
    context_.fail(reads ? Path::never : path, doubt);
    if (!reads) return;
    // Nothing can pass now, but the first few places may show a race.
    context_.note(path, doubt);
    const Target anywhere{strand, path};
    choose({.allocation = only.id, .each = {&anywhere, 1}, .is_unlisted = true});
    const term::WordRange range = term::range_of_word(store, sum, false, premises);
    const auto first = static_cast<std::uint64_t>(std::max<__int128_t>(range.low, only.start));
    cases = term::cases_of(store, sum, first, first + static_cast<std::uint64_t>(range.step) * (term::kFewPlaces - 1),
                           most, premises);
    if (!cases) return;
    cases->outside = term::kFalse;
  }
  report(address, target_at(cases->outside, cases->value_outside, only), only);
  for (const auto& [condition, bits] : cases->inside) {
    const Home home = home_of(address, bits, base.tag.allocation, rank);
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
