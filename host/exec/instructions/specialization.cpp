// What warp-specialised kernels need besides mbarriers: PTX ISA, "elect.sync", "setmaxnreg" and "griddepcontrol".
#include <bit>

#include "exec/instructions/asynchronous.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

void decode_elect(Decoder& d) {
  d.require(Modifier::sync);
  d.expect_operands(2);
  d.emit.assume("no kernel depends on which thread elect.sync picks; the first was picked");
  const Slot leader = d.emit.exchange(0, 32);
  const Slot is_leader = d.emit.exchange(1, 1);
  const auto elect = [=](Cta& cta, const Warp& warp) {
    const auto first = static_cast<unsigned>(std::countr_zero(warp.present));
    // It orders no access, but the leader knows that the others are past their waits.
    Clock::Builder known;
    known.learn(cta.states[warp.strands[first]].clock);
    ++cta.now;
    warp.for_each([&](unsigned place, Strand strand) {
      cta.registers.set(leader, strand, {first});
      cta.registers.set(is_leader, strand, {place == first ? 1U : 0U});
      known.learn(cta.agents().of(Aspect::passed, cta.states[strand].thread), cta.now);
    });
    cta.states[warp.strands[first]].clock = known.build();
  };
  d.emit.add(action::Collective{d.source(1, kWord), "elect.sync", false, elect});
  d.result_pair(leader, [&] { return is_leader; });
}

void decode_set_registers(Decoder& d) {
  const Modifier change = d.require_any({Modifier::inc, Modifier::dec});
  d.require(kWord);
  d.drop({Modifier::sync, Modifier::aligned});
  d.emit.assume("there are enough registers for every setmaxnreg");
  for_each_strand(d.emit, [grows = change == Modifier::inc, limit = d.immediate(0)](Cta& cta, Strand strand) {
    const Agent thread = cta.states[strand].thread;
    if (thread / kWarpgroupSize >= cta.warpgroups.size()) return;
    std::uint16_t& old = cta.warpgroups[thread / kWarpgroupSize].register_limits.at(thread % kWarpgroupSize);
    if (old != 0 && (grows ? limit < old : limit > old))
      cta.give_up(strand, "a setmaxnreg that changes the limit the other way than it says, which PTX leaves undefined");
    old = static_cast<std::uint16_t>(limit);
  });
}

/// Launches never overlap here.
void decode_grid_dependency(Decoder& d) { d.require_any({Modifier::launch_dependents, Modifier::wait}); }

}  // namespace

Family specialization_family() {
  return {"Warp specialisation",
          {{Opcode::elect, decode_elect},
           {Opcode::setmaxnreg, decode_set_registers},
           {Opcode::griddepcontrol, decode_grid_dependency}}};
}

}  // namespace kerneq::exec
