#include "exec/cta/forks.h"

#include "ptx/instruction.h"

namespace kerneq::exec {

const std::vector<Slot>& Forks::live_slots(std::uint32_t instruction) {
  const auto [known, is_new] = live_.try_emplace(instruction, cta_.plan.code.hidden_state);
  if (is_new) {
    const ptx::Kernel& kernel = *cta_.plan.kernel;
    for (const ptx::RegisterId id : kernel.live_at(instruction)) {
      const ptx::Register& live = kernel.registers[static_cast<std::size_t>(id)];
      known->second.push_back({live.slot, static_cast<std::uint8_t>(live.bits)});
    }
  }
  return known->second;
}

const std::vector<Slot>* Forks::skipped_slots(std::uint32_t branch, std::uint32_t target) {
  const auto [known, is_new] = skipped_.try_emplace(branch);
  if (!is_new || target <= branch) return known->second ? &*known->second : nullptr;
  const std::span actions(cta_.plan.code.actions);
  const ptx::Kernel& kernel = *cta_.plan.kernel;
  absl::flat_hash_set<std::uint32_t> written;
  for (const Slot slot : cta_.plan.code.hidden_state) written.insert(slot.index);
  for (const Action& action : actions.subspan(branch + 1, target - branch - 1)) {
    if (!std::holds_alternative<action::Compute>(action.what)) return nullptr;
    const ptx::Instruction& instruction = kernel.code[action.instruction];
    if (instruction.operands.empty() || ptx::first_operand(instruction) == ptx::FirstOperand::read) continue;
    ptx::for_each_part(instruction.operands[0], [&](const ptx::Operand& part) {
      if (part.kind == ptx::Operand::Kind::reg) written.insert(kernel.registers[ptx::index(part.reg)].slot);
    });
  }
  std::vector<Slot> slots = live_slots(actions[target].instruction);
  std::erase_if(slots, [&](Slot slot) { return !written.contains(slot.index); });
  return &known->second.emplace(std::move(slots));
}

Lane Forks::fork(Lane lane, Path path, std::span<const Slot> slots) {
  if (free_.empty()) {
    free_.push_back(static_cast<Lane>(cta_.strands.size()));
    cta_.strands.emplace_back();
    cta_.registers.reserve(cta_.strands.size());
  }
  const Lane copy = free_.back();
  free_.pop_back();
  cta_.strands[copy] = {cta_.strands[lane].thread, path, cta_.strands[lane].clock};
  ++cta_.lanes_of_thread[cta_.strands[lane].thread];
  cta_.registers.set_live_lanes(++cta_.live_lanes);
  for (const Slot slot : slots) cta_.registers.set(slot, copy, cta_.registers[slot][lane]);
  ++cta_.progress;
  return copy;
}

void Forks::retire(Lane lane) {
  if (--cta_.lanes_of_thread[cta_.strands[lane].thread] == 0) --cta_.live_threads;
  cta_.registers.set_live_lanes(--cta_.live_lanes);
  free_.push_back(lane);
}

void Forks::merge(std::vector<Lane>& lanes, std::uint32_t instruction) {
  if (cta_.live_lanes == cta_.live_threads) return;
  absl::flat_hash_map<Agent, Lane> first_lanes;
  std::erase_if(lanes, [&](Lane lane) {
    const Agent thread = cta_.strands[lane].thread;
    if (cta_.lanes_of_thread[thread] == 1) return false;
    const auto [first, is_first] = first_lanes.try_emplace(thread, lane);
    if (!is_first) merge_into(first->second, lane, live_slots(instruction));
    return !is_first;
  });
}

void Forks::merge_into(Lane kept, Lane spare, std::span<const Slot> slots) {
  Strand& strand = cta_.strands[kept];
  const Strand& other = cta_.strands[spare];
  const Path joint = cta_.paths.either(strand.path, other.path);
  const term::TermId is_kept = cta_.paths.condition(cta_.paths.given(strand.path, joint));
  for (const Slot slot : slots) {
    const View view = cta_.registers[slot];
    cta_.registers.set(slot, kept, cta_.values.select(is_kept, view[kept], view[spare], slot.width));
  }
  strand.path = joint;
  if (!strand.clock.same_as(other.clock)) {
    strand.clock = strand.clock.meet(other.clock);
    if (cta_.synchronized_in_branch) cta_.order_is_exact = false;
  }
  retire(spare);
}

}  // namespace kerneq::exec
