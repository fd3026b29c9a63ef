#include "check/assertion.h"

#include <algorithm>

#include "ptx/instruction.h"

namespace kerneq {
namespace {

using ptx::Operand;

/// What the register is a copy of, if just one instruction writes it and that only moves an address.
const Operand* copied_into(const ptx::Kernel& kernel, ptx::RegisterId id) {
  const auto writes = [&](const ptx::Instruction& instruction) {
    bool names_it = false;
    if (!instruction.operands.empty() && ptx::first_operand(instruction) != ptx::FirstOperand::read)
      ptx::for_each_register(instruction.operands[0], [&](ptx::RegisterId each) { names_it |= each == id; });
    return names_it;
  };
  if (std::ranges::count_if(kernel.code, writes) != 1) return nullptr;
  const ptx::Instruction& writer = *std::ranges::find_if(kernel.code, writes);
  return writer.is_any({ptx::Opcode::mov, ptx::Opcode::cvta}) && writer.operands.size() == 2 ? &writer.operands[1]
                                                                                             : nullptr;
}

std::string string_at(const ptx::Kernel& kernel, const Operand* address) {
  constexpr int kMostCopies = 16;
  for (int i = 0; i < kMostCopies && address != nullptr && address->kind == Operand::Kind::reg; ++i)
    address = copied_into(kernel, address->reg);
  if (address == nullptr || address->kind != Operand::Kind::variable) return "";
  const std::vector<std::uint8_t>& bytes = kernel.variables[ptx::index(address->variable)].initial;
  const auto first = bytes.begin() + std::clamp<std::int64_t>(address->value, 0, std::ssize(bytes));
  return {first, std::find(first, bytes.end(), 0)};
}

}  // namespace

std::optional<std::string> asserted_by(const ptx::Kernel& kernel, const ptx::Instruction& instruction) {
  if (instruction.opcode != ptx::Opcode::call || instruction.operands[1].name != "__assertfail") return std::nullopt;
  const std::vector<Operand>& arguments = instruction.operands[2].elements;
  return arguments.empty() ? "" : string_at(kernel, arguments.data());
}

}  // namespace kerneq
