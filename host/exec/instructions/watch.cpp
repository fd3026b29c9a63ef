#include "exec/instructions/watch.h"

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

std::vector<ptx::RegisterId> registers_in(std::span<const ptx::Operand> operands) {
  std::vector<ptx::RegisterId> found;
  for (const ptx::Operand& operand : operands)
    ptx::for_each_register(operand, [&](ptx::RegisterId id) { found.push_back(id); });
  return found;
}

/// The accumulators of a `wgmma.mma_async`, and then A if that is in registers.
std::span<const ptx::Operand> matrices_of(const ptx::Instruction& instruction) {
  const std::span operands(instruction.operands);
  if (instruction.opcode != Opcode::wgmma || !instruction.has(Modifier::mma_async) || operands.size() < 2) return {};
  return operands.first(operands[1].kind == ptx::Operand::Kind::vector ? 2 : 1);
}

/// Only the thread that starts such a copy can wait for it, and its CTA's shared memory may go to another.
void doubt_unfinished_reads(Cta& cta, Strand strand) {
  const StrandState& self = cta.states[strand];
  if (!cta.copies.is_in_flight(cta.agents().of(Aspect::bulk_reader, self.thread), self.clock)) return;
  cta.note(self.path, cta.fault(FaultCategory::schedule, strand, AccessKind::execute,
                                "a thread that exits while its bulk copy may still be reading shared memory"));
}

}  // namespace

Watch::Watch(const ptx::Kernel& kernel) {
  std::vector<ptx::RegisterId> pending;
  for (const ptx::Instruction& instruction : kernel.code) {
    has_bulk_groups_ |= instruction.has(Modifier::bulk_group);
    for (const ptx::RegisterId id : registers_in(matrices_of(instruction))) pending.push_back(id);
  }
  if (pending.empty()) return;
  absl::flat_hash_map<ptx::RegisterId, std::vector<ptx::RegisterId>> linked;
  for (const ptx::Instruction& instruction : kernel.code) {
    if (instruction.opcode != Opcode::mov) continue;
    const std::vector<ptx::RegisterId> named = registers_in(instruction.operands);
    for (const ptx::RegisterId id : named) linked[id].insert(linked[id].end(), named.begin(), named.end());
  }
  while (!pending.empty()) {
    const ptx::RegisterId id = pending.back();
    pending.pop_back();
    if (numbers_.try_emplace(id, numbers_.size()).second)
      pending.insert(pending.end(), linked[id].begin(), linked[id].end());
  }
}

std::vector<std::uint32_t> Watch::watched_in(std::span<const ptx::Operand> operands) const {
  std::vector<std::uint32_t> watched;
  for (const ptx::RegisterId id : registers_in(operands)) {
    if (const auto found = numbers_.find(id); found != numbers_.end()) watched.push_back(found->second);
  }
  return watched;
}

void Watch::emit_for_wgmma(Decoder& d) const {
  if (const std::span matrices = matrices_of(d.instruction); !matrices.empty()) {
    const MatrixShape size = d.instruction.shape;
    for_each_strand(d.emit, [sums = watched_in(matrices.first(1)), a = watched_in(matrices.subspan(1)),
                             number = size.n << 16U | size.k](Cta& cta, Strand strand) {
      cta.product_registers.multiply(strand, sums, a, number);
    });
  } else if (d.instruction.has(Modifier::fence)) {
    for_each_strand(d.emit, [](Cta& cta, Strand strand) { cta.product_registers.fence(strand); });
  } else if (d.instruction.has(Modifier::commit_group)) {
    for_each_strand(d.emit, [](Cta& cta, Strand strand) { cta.product_registers.commit(strand); });
  } else if (d.instruction.has(Modifier::wait_group)) {
    for_each_strand(
        d.emit, [pending = d.immediate(0)](Cta& cta, Strand strand) { cta.product_registers.wait(strand, pending); });
  }
}

void Watch::emit(Decoder& d) const {
  const ptx::Instruction& instruction = d.instruction;
  if (has_bulk_groups_ && instruction.opcode == Opcode::exit) return for_each_strand(d.emit, doubt_unfinished_reads);
  if (numbers_.empty()) return;
  if (instruction.opcode == Opcode::wgmma) return emit_for_wgmma(d);

  const std::span operands(instruction.operands);
  const ptx::FirstOperand first = ptx::first_operand(instruction);
  const auto written = watched_in(operands.first(first == ptx::FirstOperand::read ? 0 : 1));
  const auto read = watched_in(operands.subspan(first == ptx::FirstOperand::written ? 1 : 0));
  if (written.empty() && read.empty()) return;
  const auto use = instruction.opcode == Opcode::mov ? &ProductRegisters::copy : &ProductRegisters::access;
  for_each_strand(d.emit, [=](Cta& cta, Strand strand) { (cta.product_registers.*use)(strand, written, read); });
}

}  // namespace kerneq::exec
