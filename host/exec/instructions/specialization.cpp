// What warp-specialised kernels need besides mbarriers, and a cluster of one CTA: PTX ISA, "elect.sync", "setmaxnreg",
// "griddepcontrol", "barrier.cluster", "mapa" and "getctarank".
#include <algorithm>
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

void decode_map_address(Decoder& d) {
  d.take(Modifier::shared_cluster);
  const OperandType type = d.take_type();
  d.expect_operands(3);
  for_each_strand(d.emit, [rank = d.source(2, kWord)](Cta& cta, Strand strand) {
    if (cta.number_in(strand, rank, "the rank of a CTA") != 0) cta.give_up(strand, "the shared memory of another CTA");
  });
  d.result(d.source(1, type));
}

void decode_rank_of_address(Decoder& d) {
  d.take(Modifier::shared_cluster);
  static_cast<void>(d.take_type());
  d.expect_operands(2);
  d.result(d.emit.constant(32, 0));
}

}  // namespace

void decode_cluster_barrier(Decoder& d) {
  d.take(Modifier::aligned);
  if (d.take(Modifier::wait)) {
    d.take(Modifier::acquire);
    return d.emit.add(action::Wait{[](Cta& cta, Strand strand) {
      cta.sole_state(strand);
      return cta.cluster_barrier.wait(strand, cta.strands_of_thread);
    }});
  }
  d.require(Modifier::arrive);
  const bool releases = d.take_any({Modifier::release, Modifier::relaxed}) != Modifier::relaxed;
  if (!releases && std::ranges::any_of(d.kernel.code, ptx::is_memory_fence))
    throw NotModelled{"a relaxed arrival at a cluster's barrier, which a fence may turn into a release"};
  for_each_strand(d.emit, [releases](Cta& cta, Strand strand) {
    cta.sole_state(strand);
    cta.cluster_barrier.arrive(strand, releases);
  });
}

Family specialization_family() {
  return {"Warp specialisation, and clusters of one CTA",
          {{Opcode::elect, decode_elect},
           {Opcode::setmaxnreg, decode_set_registers},
           {Opcode::griddepcontrol, decode_grid_dependency},
           {Opcode::mapa, decode_map_address},
           {Opcode::getctarank, decode_rank_of_address}},
          "Clusters of several CTAs, and a relaxed arrival at a cluster's barrier."};
}

}  // namespace kerneq::exec
