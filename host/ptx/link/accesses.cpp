#include "ptx/link/accesses.h"

#include "ptx/instruction.h"

namespace kerneq::ptx {

Accesses::Accesses(const std::vector<Instruction>& code) {
  const auto add = [&](RegisterId reg) { registers_.push_back(reg); };
  starts_.reserve(code.size() + 1);
  for (const Instruction& instruction : code) {
    const FirstOperand first = first_operand(instruction);
    const std::size_t writes = registers_.size();
    if (first != FirstOperand::read) for_each_register(instruction.operands[0], add);
    starts_.push_back({writes, registers_.size(), first == FirstOperand::written && !instruction.guard});
    if (instruction.guard) for_each_register(*instruction.guard, add);
    for (const Operand& operand : std::span(instruction.operands).subspan(first == FirstOperand::written ? 1 : 0)) {
      for_each_register(operand, add);
    }
  }
  starts_.push_back({registers_.size(), registers_.size()});
}

}  // namespace kerneq::ptx
