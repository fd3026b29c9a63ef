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

Strand Forks::fork(Strand strand, Path path, std::span<const Slot> slots) {
  if (free_.empty()) {
    free_.push_back(static_cast<Strand>(cta_.states.size()));
    cta_.states.emplace_back();
    cta_.registers.reserve(cta_.states.size());
  }
  const Strand copy = free_.back();
  free_.pop_back();
  cta_.states[copy] = {cta_.states[strand].thread, path, cta_.states[strand].clock};
  ++cta_.strands_of_thread[cta_.states[strand].thread];
  cta_.registers.set_live_strands(++cta_.live_strands);
  for (const Slot slot : slots) cta_.registers.set(slot, copy, cta_.registers[slot][strand]);
  ++cta_.progress;
  return copy;
}

void Forks::retire(Strand strand) {
  if (--cta_.strands_of_thread[cta_.states[strand].thread] == 0) --cta_.live_threads;
  cta_.registers.set_live_strands(--cta_.live_strands);
  free_.push_back(strand);
}

void Forks::merge(std::vector<Strand>& strands, std::uint32_t instruction) {
  if (cta_.live_strands == cta_.live_threads) return;
  absl::flat_hash_map<Agent, Strand> first_strands;
  std::erase_if(strands, [&](Strand strand) {
    const Agent thread = cta_.states[strand].thread;
    if (cta_.strands_of_thread[thread] == 1) return false;
    const auto [first, is_first] = first_strands.try_emplace(thread, strand);
    if (!is_first) merge_into(first->second, strand, live_slots(instruction));
    return !is_first;
  });
}

void Forks::merge_into(Strand kept, Strand spare, std::span<const Slot> slots) {
  StrandState& self = cta_.states[kept];
  const StrandState& other = cta_.states[spare];
  const Path joint = cta_.paths.either(self.path, other.path);
  const term::TermId is_kept = cta_.paths.condition(cta_.paths.given(self.path, joint));
  for (const Slot slot : slots) {
    const View view = cta_.registers[slot];
    cta_.registers.set(slot, kept, cta_.values.select(is_kept, view[kept], view[spare], slot.width));
  }
  self.path = joint;
  if (!self.clock.same_as(other.clock)) {
    self.clock = self.clock.meet(other.clock);
    if (cta_.synchronized_in_branch) cta_.order_is_exact = false;
  }
  retire(spare);
}

}  // namespace kerneq::exec
