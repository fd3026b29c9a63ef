#include "exec/protocol/convergence.h"

#include <algorithm>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

/// Visits the lanes of each warp that are on one path.
template <class Visit>
void for_each_team(const Cta& cta, Lanes lanes, Visit visit) {
  const auto team = [&](Lane lane) { return std::pair(cta.strands[lane].thread / kWarpSize, cta.strands[lane].path); };
  std::vector<Lane> sorted(lanes.begin(), lanes.end());
  if (!std::ranges::is_sorted(sorted, {}, team)) std::ranges::sort(sorted, {}, team);

  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto last = std::ranges::upper_bound(first, sorted.end(), team(*first), {}, team);
    visit(Lanes(std::exchange(first, last), last));
  }
}

void find_active(Cta& cta, Lanes lanes, Slot out) {
  for_each_team(cta, lanes, [&](Lanes together) {
    std::uint64_t mask = 0;
    for (const Lane lane : together) mask |= std::uint64_t{1} << cta.strands[lane].thread % kWarpSize;
    for (const Lane lane : together) {
      if (cta.live_lanes != cta.live_threads || cta.strands[lane].path != Path::always)
        cta.give_up(lane, "activemask under a branch on data");
      cta.registers.set(out, lane, {mask});
    }
  });
}

/// Once all the warps have been ordered, doing so again adds nothing until memory is stirred.
void order_warps(Cta& cta, Lanes lanes, Slot /*out*/) {
  if (!cta.memory.is_stirred) return;
  const auto is_on_all_inputs = [&](Lane lane) { return cta.strands[lane].path == Path::always; };
  cta.memory.is_stirred = lanes.size() != cta.live_lanes || !std::ranges::all_of(lanes, is_on_all_inputs);
  ++cta.now;
  for_each_team(cta, lanes, [&](Lanes together) {
    if (std::ranges::none_of(together, [&](Lane lane) { return cta.memory.is_unsettled(cta.strands[lane].thread); }))
      return;
    if (cta.strands[together.front()].path != Path::always) cta.synchronized_in_branch = true;
    Clock::Builder builder;
    for (const Lane lane : together) {
      builder.learn(cta.strands[lane].clock);
      builder.learn(cta.strands[lane].thread, cta.now);
    }
    const Clock joint = builder.build();
    for (const Lane lane : together) cta.strands[lane].clock = joint;
  });
}

void converge(Decoder& decoder) {
  const ptx::Instruction& instruction = decoder.instruction;
  const bool only_computes =
      ptx::is_pure(instruction) || instruction.opcode == Opcode::mma || instruction.has(Modifier::param);
  if (instruction.guard || !only_computes) decoder.emit.add(action::Compute{order_warps});
  // A fence or a wait leaves something to pass on too.
  if (!only_computes && instruction.opcode != Opcode::ld && instruction.opcode != Opcode::bra)
    decoder.emit.add(action::Compute{[](Cta& cta, Lanes /*lanes*/, Slot /*out*/) { cta.memory.is_stirred = true; }});
}

}  // namespace

Overlay with_converged_warps(Overlay overlay) {
  overlay.before = converge;
  overlay.instead = [otherwise = std::move(overlay.instead)](Decoder& d) {
    d.emit.assume(
        "the threads of a warp run each instruction together, and meet again after a branch as early as they can");
    if (d.instruction.opcode != Opcode::activemask) return otherwise && otherwise(d);
    d.take(bit_type(32));
    d.result(d.emit.compute(kWarpSize, find_active));
    return true;
  };
  return overlay;
}

}  // namespace kerneq::exec
