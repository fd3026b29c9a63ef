#include "ptx/idioms/half_patches.h"

#include "ptx/instruction.h"

namespace kerneq::ptx {

std::vector<Instruction> rewrite_half_patch(const Kernel& kernel, const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& patch = dataflow.instruction(position);
  if (patch.opcode != Opcode::fma || patch.operands.size() != 4) return {};
  // The header's inline assembly fixes the names of its registers.
  const auto is_named = [&](const Operand& operand, std::string_view name) {
    return operand.kind == Operand::Kind::reg && kernel.registers[index(operand.reg)].name == name;
  };
  const Operand& factor = patch.operands[1];
  const Operand& unit = patch.operands[2];
  const Operand& result = patch.operands[3];
  const auto origin = dataflow.origin(factor, position);
  if (!origin || !dataflow.constant(unit, position)) return {};

  const Instruction& source = dataflow.instruction(*origin);
  const bool for_one_input = is_named(unit, "ulp") && is_named(factor, "p") && source.opcode == Opcode::set &&
                             source.operands.size() == 3 && is_named(source.operands[2], "spc");
  const bool for_all_inputs =
      is_named(unit, "ULP") && source.opcode == Opcode::ex2 && dataflow.origin(result, position) == origin;
  if (!for_one_input && !for_all_inputs) return {};
  return {make_instruction(dataflow.bits(result) == 16 ? "mov.b16" : "mov.b32", {patch.operands[0], result}, 0)};
}

}  // namespace kerneq::ptx
