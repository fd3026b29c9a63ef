// Makes a call that remains name the caller's own registers, and not those that its parameters were forwarded through.
//
// Every register keeps the value that it had, and the moves that become useless are left to `remove_dead_code`.

#include "ptx/instruction.h"
#include "ptx/link/dataflow.h"
#include "ptx/link/edits.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

/// Whether the call's one result is copied by the very next instruction, which nothing else leads to.
bool copies_result(const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& call = dataflow.instruction(position);
  const std::vector<Operand>& results = call.operands[0].elements;
  return !call.guard && results.size() == 1 && dataflow.bits(results[0]) != 0 && !dataflow.starts_block(position + 1) &&
         dataflow.is_copy(position + 1) && dataflow.instruction(position + 1).operands[1].reg == results[0].reg;
}

}  // namespace

void shorten_call_operands(Kernel& kernel, const Budget& budget) {
  std::optional<Dataflow> dataflow;
  Edits edits;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    budget.poll();
    if (kernel.code[position].opcode != Opcode::call) continue;
    if (!dataflow) dataflow.emplace(kernel, budget);
    std::vector replacement = {kernel.code[position]};
    for (Operand& argument : replacement[0].operands[2].elements) {
      if (dataflow->bits(argument) != 0)
        argument.reg = dataflow->holder({argument.reg, position}, position).value_or(argument.reg);
    }
    const bool takes_next = copies_result(*dataflow, position);
    if (takes_next) {
      Instruction& copy = replacement.emplace_back(kernel.code[position + 1]);
      replacement[0].operands[0].elements[0] = copy.operands[0];
      std::swap(copy.operands[0], copy.operands[1]);
    }
    edits.replace(position, std::move(replacement));
    if (takes_next) edits.remove(position + 1);
  }
  std::move(edits).apply(kernel.code);
}

}  // namespace kerneq::ptx
