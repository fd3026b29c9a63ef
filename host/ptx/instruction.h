// Making instructions, and finding which registers they read and write.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::ptx {

[[nodiscard]] constexpr std::uint32_t index(RegisterId id) { return static_cast<std::uint32_t>(id); }
[[nodiscard]] constexpr std::uint32_t index(VariableId id) { return static_cast<std::uint32_t>(id); }

[[nodiscard]] Operand register_operand(RegisterId id);
[[nodiscard]] Operand variable_operand(VariableId id);
[[nodiscard]] Operand integer_operand(std::int64_t value);
[[nodiscard]] Operand label_operand(std::size_t position);
[[nodiscard]] Operand function_operand(std::string_view name);
[[nodiscard]] Operand compound_operand(Operand::Kind kind, std::vector<Operand> elements);

/// An unguarded instruction from a spelling such as "div.u32".
[[nodiscard]] Instruction make_instruction(std::string_view spelling, std::vector<Operand> operands,
                                           std::uint32_t location);

[[nodiscard]] Operand add_register(Kernel& kernel, std::string name, unsigned bits);

[[nodiscard]] bool has_modifier(const Instruction& instruction, std::string_view modifier);

/// The width of a type such as "f16x2", 1 for "pred", and 0 for a word that is not a type.
[[nodiscard]] unsigned type_bits(std::string_view type);

/// What an instruction does to the registers of its first operand. All other registers are only read.
enum class FirstOperand : std::uint8_t {
  read,
  written,
  updated,  ///< read, and perhaps written: an accumulator, or any operand of an unknown opcode
};
[[nodiscard]] FirstOperand first_operand(const Instruction& instruction);

/// Whether writing its first operand is all that the instruction does.
[[nodiscard]] bool is_pure(const Instruction& instruction);

/// Calls `visit` on an operand and on everything inside it.
template <class AnyOperand, class Visit>
void for_each_part(AnyOperand& operand, const Visit& visit) {
  visit(operand);
  for (auto& element : operand.elements) for_each_part(element, visit);
}

/// Calls `visit` on each operand of one kind, however nested, the guard included.
template <class AnyInstruction, class Visit>
void for_each_operand(AnyInstruction& instruction, Operand::Kind kind, const Visit& visit) {
  const auto filter = [&](auto& part) {
    if (part.kind == kind) visit(part);
  };
  if (instruction.guard) filter(*instruction.guard);
  for (auto& operand : instruction.operands) for_each_part(operand, filter);
}

}  // namespace kerneq::ptx
