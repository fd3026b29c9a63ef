#include "exec/protocol/convergence.h"

#include <algorithm>
#include <map>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

/// Visits the strands of each warp that are on one path.
template <class Visit>
void for_each_team(const Cta& cta, Strands strands, Visit visit) {
  const auto team = [&](Strand strand) {
    return std::pair(cta.states[strand].thread / kWarpSize, cta.states[strand].path);
  };
  std::vector<Strand> sorted(strands.begin(), strands.end());
  if (!std::ranges::is_sorted(sorted, {}, team)) std::ranges::sort(sorted, {}, team);

  for (auto first = sorted.begin(); first != sorted.end();) {
    const auto last = std::ranges::upper_bound(first, sorted.end(), team(*first), {}, team);
    visit(Strands(std::exchange(first, last), last));
  }
}

/// Under a branch on data, a lane is found on the inputs on which it takes that branch too.
void find_active(Cta& cta, Strands strands, Slot out, unsigned period) {
  std::map<Agent, Path> here;
  for (const Strand strand : strands) {
    Path& path = here.try_emplace(cta.states[strand].thread, Path::never).first->second;
    path = cta.paths.either(path, cta.states[strand].path);
  }
  for (const Strand strand : strands) {
    const StrandState& self = cta.states[strand];
    const unsigned own = self.thread % kWarpSize;
    Value mask;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const auto other = lane % period == own % period ? here.find(self.thread - own + lane) : here.end();
      const Path found = other != here.end() ? cta.paths.given(other->second, self.path) : Path::never;
      const Value bit = Values::of_truth(cta.paths.condition(found));
      mask = lane == 0 ? bit : cta.values.concat(bit, 1, mask, lane);
    }
    cta.registers.set(out, strand, mask);
  }
}

/// Once all the warps have been ordered, doing so again adds nothing until memory is stirred.
void order_warps(Cta& cta, Strands strands, Slot /*out*/) {
  if (!cta.memory.is_stirred) return;
  const auto is_on_all_inputs = [&](Strand strand) { return cta.states[strand].path == Path::always; };
  cta.memory.is_stirred = strands.size() != cta.live_strands || !std::ranges::all_of(strands, is_on_all_inputs);
  ++cta.now;
  for_each_team(cta, strands, [&](Strands together) {
    if (std::ranges::none_of(together,
                             [&](Strand strand) { return cta.memory.is_unsettled(cta.states[strand].thread); }))
      return;
    if (cta.states[together.front()].path != Path::always) cta.synchronized_in_branch = true;
    Clock::Builder builder;
    for (const Strand strand : together) {
      builder.learn(cta.states[strand].clock);
      builder.learn(cta.states[strand].thread, cta.now);
    }
    const Clock joint = builder.build();
    for (const Strand strand : together) cta.states[strand].clock = joint;
  });
}

void converge(Decoder& decoder) {
  const ptx::Instruction& instruction = decoder.instruction;
  const bool only_computes =
      ptx::is_pure(instruction) || instruction.opcode == Opcode::mma || instruction.has(Modifier::param);
  if (instruction.guard || !only_computes) decoder.emit.add(action::Compute{order_warps});
  // A fence or a wait leaves something to pass on too.
  if (!only_computes && instruction.opcode != Opcode::ld && instruction.opcode != Opcode::bra)
    decoder.emit.add(
        action::Compute{[](Cta& cta, Strands /*strands*/, Slot /*out*/) { cta.memory.is_stirred = true; }});
}

}  // namespace

void decode_active_mask(Decoder& d, ActiveLanes lanes) {
  d.require(bit_type(32));
  const unsigned period = lanes == ActiveLanes::together ? 1 : lanes == ActiveLanes::alone ? kWarpSize : 2;
  d.result(d.emit.compute(kWarpSize,
                          [period](Cta& cta, Strands strands, Slot out) { find_active(cta, strands, out, period); }));
}

Overlay with_active_lanes(Overlay overlay, ActiveLanes lanes) {
  overlay.instead = [lanes, otherwise = std::move(overlay.instead)](Decoder& d) {
    if (d.instruction.opcode != Opcode::activemask) return otherwise && otherwise(d);
    decode_active_mask(d, lanes);
    return true;
  };
  return overlay;
}

Overlay with_converged_warps(Overlay overlay) {
  overlay.before = converge;
  overlay.instead = [otherwise = std::move(overlay.instead)](Decoder& d) {
    d.emit.assume(
        "the threads of a warp run each instruction together, and meet again after a branch as early as they can");
    return otherwise && otherwise(d);
  };
  return overlay;
}

}  // namespace kerneq::exec
