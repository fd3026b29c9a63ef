#include "exec/memory/addressing.h"

#include <fmt/format.h>

#include <algorithm>

namespace kerneq::exec {
namespace {

bool fits(std::int64_t offset, unsigned bytes, std::uint64_t room) {
  return room >= bytes && static_cast<std::uint64_t>(offset) <= room - bytes;
}

}  // namespace

std::string Spaces::name() const {
  std::vector<std::string_view> names;
  for (const auto& [space, word] : {std::pair{Space::global, "global"},
                                    {Space::constant, "constant"},
                                    {Space::shared, "shared"},
                                    {Space::local, "local"}}) {
    if (has(space)) names.emplace_back(word);
  }
  return fmt::format("{} memory", fmt::join(names, " or "));
}

bool Addressing::Home::admits(const Address& address, std::int64_t offset) const {
  return fits(offset, address.bytes, bytes) && aligns(address, offset);
}

Addressing::Home Addressing::home_of(const Address& address, std::uint64_t bits, AllocationId origin,
                                     unsigned rank) const {
  const bool is_known = origin != AllocationId{} && origin != kAnyAllocation;
  Space space = address.space.value_or(is_known ? layout_[origin].space : space_of(bits));
  // The arguments of a call are in the parameter space too, and are laid out as local memory.
  if (space == Space::parameter && is_known && layout_[origin].space == Space::local) space = Space::local;
  // The window of kernel parameters lies within the global one.
  const bool is_parameter = space == Space::global && is_known && layout_[origin].space == Space::parameter;
  if (is_parameter) space = Space::parameter;
  const std::uint64_t start = address.space && !is_parameter ? 0 : window(space);
  AllocationId id = is_known ? origin : layout_.nearest(space, bits - start);
  if (context_.cluster.size > 1 && layout_[id].space == Space::shared) {
    const std::uint64_t named = (bits - start) >> kRankShift;
    id = layout_.in_rank(id, address.spans_cluster && named < context_.cluster.size ? named : rank);
  }
  const bool is_reachable = layout_[id].space == space && address.allowed.has(space);
  return {id, start + layout_[id].base, is_reachable ? layout_[id].bytes : 0, layout_[id].skew};
}

void Addressing::report(const Address& address, const Target& target, const Home& home) {
  const bool inside = fits(target.offset, address.bytes, home.bytes);
  Fault fault = context_.fault(inside ? FaultCategory::misaligned : FaultCategory::out_of_bounds, target.strand,
                               address.access_kind);
  fault.place = {home.id, target.offset, inside ? address.alignment() : address.bytes};
  const Allocation& allocation = layout_[home.id];
  if (home.id != AllocationId{} && !address.allowed.has(allocation.space)) {
    fault.detail = fmt::format("this instruction may address only {}", address.allowed.name());
  } else if (const std::uint64_t rank = (allocation.base + target.offset) >> kRankShift;
             allocation.space == Space::shared && context_.cluster.is_explicit && rank != allocation.rank &&
             rank >> kRankBits == 0) {
    fault.detail =
        rank >= context_.cluster.size
            ? fmt::format("the address is for a CTA that a cluster of {} does not have", context_.cluster.size)
            : fmt::format(
                  "the address is in the shared memory of the CTA of rank {}, and this instruction may address only "
                  "that of its own",
                  rank);
  } else if (allocation.space == Space::shared && allocation.skew != 0 &&
             (inside ? allocation.alignment < address.alignment() : reliance_.contains(layout_.in_rank(home.id, 0)))) {
    fault.detail = fmt::format(
        "an access of {} bytes is {} if {} starts {} bytes past a multiple of {}, where ptxas may put it; declare it "
        "with the alignment that it needs",
        fault.place.bytes, inside ? "misaligned" : "out of bounds", allocation.name, allocation.skew, kSharedPeriod);
  }
  context_.fail(target.path, std::move(fault));
}

/// Keeps offsets from `least` to `most` in bounds and aligned in every instance. Returns the drift that is left.
Drift Addressing::guard(const Address& address, const Home& home, Drift drift, std::int64_t least, std::int64_t most) {
  const Allocation& allocation = layout_[home.id];
  rely_on_alignment(home.id, address.alignment());
  Drifts& drifts = context_.values.drifts();
  if (allocation.space != Space::global || drift == Drift::none) {
    drifts.pin(drift);
    return Drift::none;
  }
  drifts.confine(drift, -least, static_cast<std::int64_t>(home.bytes - address.bytes) - most);
  drifts.align(drift, address.alignment());
  return drift;
}

void Addressing::flush(const Address& address, const Home& home, Drift drift, Visit visit) {
  if (targets_.empty()) return;
  const auto [least, most] = std::ranges::minmax(targets_, {}, &Target::offset);
  visit({home.id, guard(address, home, drift, least.offset, most.offset), targets_});
  targets_.clear();
}

std::optional<Targets> Addressing::resolve_together(const Address& address, Strands strands) {
  const View bases = registers_[address.base];
  const auto tag = bases.common_tag(strands);
  if (!tag || tag->kind != Kind::concrete) return std::nullopt;
  const std::uint64_t mask = low_mask(address.base.width);
  const auto displacement = static_cast<std::uint64_t>(address.offset);
  const Home home = home_of(address, (bases.bits(strands.front()) + displacement) & mask, tag->allocation,
                            context_.rank_of(strands.front()));
  if (context_.cluster.size > 1 && !address.spans_cluster && layout_[home.id].space == Space::shared &&
      std::ranges::any_of(strands, [&](Strand strand) { return context_.rank_of(strand) != layout_[home.id].rank; }))
    return std::nullopt;

  if (together_.size() < strands.size()) together_.resize(strands.size());
  Target* next = together_.data();
  const StrandState* states = context_.states.data();
  std::uint64_t least = ~std::uint64_t{0};
  std::uint64_t most = 0;
  std::uint64_t any_bits = 0;
  for (const Strand strand : strands) {
    const std::uint64_t offset = ((bases.bits(strand) + displacement) & mask) - home.start;
    least = std::min(least, offset);
    most = std::max(most, offset);
    any_bits |= offset + home.skew;
    *next++ = {strand, states[strand].path, static_cast<std::int64_t>(offset)};
  }
  const auto last = static_cast<std::int64_t>(most);
  if (!fits(last, address.bytes, home.bytes) || (any_bits & (address.alignment() - 1)) != 0) return std::nullopt;
  return Targets{home.id,
                 guard(address, home, tag->drift, static_cast<std::int64_t>(least), last),
                 {together_.data(), strands.size()}};
}

void Addressing::resolve(const Address& address, Strands strands, Visit visit, Visit choose) {
  if (const auto targets = resolve_together(address, strands)) return visit(*targets);
  const View bases = registers_[address.base];
  const std::uint64_t mask = low_mask(address.base.width);
  std::vector<std::pair<Strand, Value>> symbolic;
  Home home;
  std::optional<Tag> tag;
  unsigned rank = 0;
  targets_.clear();
  const auto add = [&](Strand strand, const Value& base) {
    const std::uint64_t bits = (base.bits + static_cast<std::uint64_t>(address.offset)) & mask;
    if (tag != base.tag || bits - home.start >= home.bytes || rank != context_.rank_of(strand)) {
      rank = context_.rank_of(strand);
      const Home next = home_of(address, bits, base.tag.allocation, rank);
      if (tag && (next.id != home.id || next.start != home.start || tag->drift != base.tag.drift)) {
        flush(address, home, tag->drift, visit);
      }
      home = next;
      tag = base.tag;
    }
    const Target target{strand, context_.states[strand].path, static_cast<std::int64_t>(bits - home.start)};
    if (home.admits(address, target.offset)) {
      targets_.push_back(target);
    } else {
      context_.values.drifts().pin(base.tag.drift);
      report(address, target, home);
    }
  };
  for (const Strand strand : strands) {
    const Value base = bases[strand];
    if (base.is_concrete()) {
      add(strand, base);
      continue;
    }
    const Value here = base.with(Drift::none);
    const Value clean = context_.relied_on(strand, AccessKind::address, here, address.base.width).with(base.tag.drift);
    if (context_.values.marks().reached(context_.values.word(here, address.base.width)) == term::kTrue) continue;
    if (clean.is_concrete()) {
      add(strand, clean);
    } else {
      symbolic.emplace_back(strand, clean);
    }
  }
  if (tag) flush(address, home, tag->drift, visit);
  resolve_symbolic(address, symbolic, visit, choose);
}

}  // namespace kerneq::exec
