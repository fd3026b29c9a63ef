#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {
namespace {

/// Keeps them all in bounds in every instance.
std::vector<Target> targets_within(const AsyncAccess& access, const Pointee& start,
                                   std::span<const std::int64_t> offsets, unsigned bytes) {
  Cta& cta = access.cta;
  const auto last = static_cast<std::int64_t>(cta.plan.layout[start.allocation].bytes) - bytes;
  std::vector<Target> targets;
  targets.reserve(offsets.size());
  for (const std::int64_t offset : offsets) {
    const Target& target = targets.emplace_back(Target{access.strand, Path::always, start.offset + offset});
    if (target.offset >= 0 && target.offset <= last) continue;
    cta.values.drifts().pin(start.drift);
    Fault fault = cta.fault(FaultCategory::out_of_bounds, access.strand, access.access_kind);
    fault.place = {start.allocation, target.offset, bytes};
    cta.fail(Path::always, std::move(fault));
  }
  const auto [least, most] = std::ranges::minmax(targets, {}, &Target::offset);
  cta.values.drifts().confine(start.drift, -least.offset, last - most.offset);
  cta.copies.start(access.agent);
  return targets;
}

Delegate delegate_of(const AsyncAccess& access, const Pointee& start) {
  const bool is_global = access.cta.plan.layout[start.allocation].space == Space::global;
  return {access.agent, &access.clock, is_global ? Aspect::global_fenced : Aspect::shared_fenced};
}

}  // namespace

Pointee pointee_of(Cta& cta, Strand strand, const Address& address) {
  cta.sole_state(strand);
  if (!cta.registers[address.base][strand].is_concrete())
    static_cast<void>(cta.number_in(strand, address.base, "the address of an asynchronous operation"));
  Pointee pointee;
  const auto note = [&](const Targets& targets) {
    pointee = {targets.allocation, targets.each.front().offset, targets.drift};
  };
  cta.addressing.resolve(address, Strands(&strand, 1), note, note);
  if (pointee.allocation == AllocationId{}) cta.give_up(strand, "an asynchronous operation on no known memory");
  return pointee;
}

Mbarriers::Key mbarrier_at(Cta& cta, Strand strand, const Pointee& pointee) {
  cta.values.drifts().pin(pointee.drift);
  if (const unsigned rank = cta.plan.layout[pointee.allocation].rank; rank != cta.rank_of(strand)) {
    cta.memory.lifetimes().use(strand, cta.states[strand].thread, Path::always, rank, AccessKind::wait,
                               {pointee.allocation, pointee.offset, 8});
  }
  return {pointee.allocation, pointee.offset};
}

Mbarriers::Key mbarrier_at(Cta& cta, Strand strand, const Address& address) {
  return mbarrier_at(cta, strand, pointee_of(cta, strand, address));
}

std::vector<unsigned> ranks_in(Cta& cta, Strand strand, Slot mask) {
  const std::uint64_t bits = cta.number_in(strand, mask, "the mask of a multicast");
  if (bits == 0) cta.give_up(strand, "a multicast to no CTA");
  if (bits >> cta.cluster.size != 0) {
    cta.fail(Path::always,
             cta.fault(FaultCategory::out_of_bounds, strand, AccessKind::bulk_copy,
                       fmt::format("the mask {:#b} of a multicast names a CTA that a cluster of {} does not have", bits,
                                   cta.cluster.size)));
  }
  std::vector<unsigned> ranks;
  for (unsigned rank = 0; rank < cta.cluster.size; ++rank) {
    if ((bits >> rank & 1U) != 0) ranks.push_back(rank);
  }
  return ranks;
}

std::vector<Value> AsyncAccess::load(const Pointee& start, std::span<const std::int64_t> offsets,
                                     unsigned bytes) const {
  std::vector<Value> values(offsets.size());
  if (offsets.empty()) return values;
  const std::vector<Target> targets = targets_within(*this, start, offsets, bytes);
  const Delegate delegate = delegate_of(*this, start);
  cta.memory.load({.allocation = start.allocation, .drift = start.drift, .each = targets, .delegate = &delegate}, 0,
                  bytes, access_kind, values);
  return values;
}

void AsyncAccess::store(const Pointee& start, std::span<const std::int64_t> offsets, unsigned bytes,
                        std::span<const Value> values, const Update& update) const {
  if (offsets.empty()) return;
  const std::vector<Target> targets = targets_within(*this, start, offsets, bytes);
  const Delegate delegate = delegate_of(*this, start);
  const Targets all{.allocation = start.allocation, .drift = start.drift, .each = targets, .delegate = &delegate};
  for (std::size_t i = 0; i < targets.size(); ++i)
    cta.memory.store(all, targets[i], 0, bytes, values[i], update, access_kind);
}

}  // namespace kerneq::exec
