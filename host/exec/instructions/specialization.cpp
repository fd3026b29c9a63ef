// What warp-specialised kernels need besides mbarriers, and a cluster of one CTA: PTX ISA, "elect.sync", "setmaxnreg",
// "griddepcontrol", "barrier.cluster", "mapa" and "getctarank".
#include <algorithm>
#include <bit>

#include "exec/instructions/asynchronous.h"
#include "exec/instructions/table.h"
#include "ptx/instruction.h"

namespace kerneq::exec {
namespace {

void decode_elect(Decoder& d) {
  if (!d.take("sync")) throw NotModelled{};
  d.expect_operands(2);
  d.emit.assume("no kernel depends on which thread elect.sync picks; the first was picked");
  const Slot leader = d.emit.exchange(0, 32);
  const Slot is_leader = d.emit.exchange(1, 1);
  const auto elect = [=](Cta& cta, const Warp& warp) {
    const auto first = static_cast<unsigned>(std::countr_zero(warp.present));
    warp.for_each([&](unsigned place, Lane lane) {
      cta.registers.set(leader, lane, {first});
      cta.registers.set(is_leader, lane, {place == first ? 1U : 0U});
    });
  };
  d.emit.add(action::Collective{d.source(1, kWord), "elect.sync", false, elect});
  d.result_pair(leader, [&] { return is_leader; });
}

void decode_set_registers(Decoder& d) {
  const std::string_view change = d.take_any({"inc", "dec"});
  if (change.empty() || !d.take("u32")) throw NotModelled{};
  d.take("sync");
  d.take("aligned");
  d.emit.assume("there are enough registers for every setmaxnreg");
  for_each_lane(d.emit, [grows = change == "inc", limit = d.immediate(0)](Cta& cta, Lane lane) {
    const Agent thread = cta.strands[lane].thread;
    if (thread / kWarpgroupSize >= cta.warpgroups.size()) return;
    std::uint16_t& old = cta.warpgroups[thread / kWarpgroupSize].register_limits.at(thread % kWarpgroupSize);
    if (old != 0 && (grows ? limit < old : limit > old))
      give_up_on(cta, lane,
                 "a setmaxnreg that changes the limit the other way than it says, which PTX leaves undefined");
    old = static_cast<std::uint16_t>(limit);
  });
}

/// Launches never overlap here.
void decode_grid_dependency(Decoder& d) {
  if (d.take_any({"launch_dependents", "wait"}).empty()) throw NotModelled{};
}

void decode_map_address(Decoder& d) {
  d.take("shared::cluster");
  const OperandType type = d.take_type();
  d.expect_operands(3);
  for_each_lane(d.emit, [rank = d.source(2, kWord)](Cta& cta, Lane lane) {
    if (number_in(cta, lane, rank, "the rank of a CTA") != 0) give_up_on(cta, lane, "the shared memory of another CTA");
  });
  d.result(d.source(1, type));
}

void decode_rank_of_address(Decoder& d) {
  d.take("shared::cluster");
  static_cast<void>(d.take_type());
  d.expect_operands(2);
  d.result(d.emit.constant(32, 0));
}

bool is_memory_fence(const ptx::Instruction& instruction) {
  return (instruction.opcode == "fence" || instruction.opcode == "membar") &&
         !ptx::has_modifier(instruction, "proxy") && !ptx::has_modifier(instruction, "mbarrier_init");
}

}  // namespace

void decode_cluster_barrier(Decoder& d) {
  d.take("aligned");
  if (d.take("wait")) {
    d.take("acquire");
    return d.emit.add(action::Wait{[](Cta& cta, Lane lane) {
      only_strand(cta, lane);
      return cta.cluster_barrier.wait(lane, cta.lanes_of_thread);
    }});
  }
  if (!d.take("arrive")) throw NotModelled{};
  const bool releases = d.take_any({"release", "relaxed"}) != "relaxed";
  if (!releases && std::ranges::any_of(d.kernel.code, is_memory_fence))
    throw NotModelled{"a relaxed arrival at a cluster's barrier, which a fence may turn into a release"};
  for_each_lane(d.emit, [releases](Cta& cta, Lane lane) {
    only_strand(cta, lane);
    cta.cluster_barrier.arrive(lane, releases);
  });
}

Family specialization_family() {
  return {"Warp specialisation, and clusters of one CTA",
          {{"elect", decode_elect},
           {"setmaxnreg", decode_set_registers},
           {"griddepcontrol", decode_grid_dependency},
           {"mapa", decode_map_address},
           {"getctarank", decode_rank_of_address}},
          "Clusters of several CTAs, and a relaxed arrival at a cluster's barrier."};
}

}  // namespace kerneq::exec
