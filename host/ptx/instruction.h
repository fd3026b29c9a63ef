// Making instructions, and what every pass asks of them: the registers that they read and write, where they jump, and
// their part in the memory model.
#pragma once

#include <cstdint>
#include <optional>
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
/// For a name such as "%tid.x".
[[nodiscard]] Operand special_operand(std::string_view name);
[[nodiscard]] Operand compound_operand(Operand::Kind kind, std::vector<Operand> elements);

/// An unguarded instruction from a spelling such as "div.u32".
[[nodiscard]] Instruction make_instruction(std::string_view spelling, std::vector<Operand> operands,
                                           std::uint32_t location);
/// Appends a dotted word, given without its dot: a type, a shape or a modifier.
void add_word(Instruction& instruction, std::string_view word);

[[nodiscard]] Operand add_register(Kernel& kernel, std::string name, unsigned bits);

/// Without `.rn` and `.ftz`, which make no difference over the reals.
[[nodiscard]] Modifiers modifiers_over_reals(const Instruction& instruction);

/// The position that a `bra` jumps to; none for any other instruction.
[[nodiscard]] std::optional<std::uint32_t> branch_target(const Instruction& instruction);

/// A cluster is run as one CTA, which tells its own scopes apart, and the system has one GPU.
enum class Scope : std::uint8_t { none, cta, gpu };

/// An instruction's part in the memory model (PTX ISA, "Memory Consistency Model").
struct Semantics {
  explicit Semantics(const Instruction& instruction);
  [[nodiscard]] bool within_cta() const { return scope == Scope::cta; }

  Scope scope = Scope::gpu;
  bool is_volatile = false;
  bool is_strong = false;  ///< whether its modifiers make a load or a store atomic, as `.volatile` does too
  bool is_sequential = false;
  bool acquires = false;
  bool releases = false;
};

/// Whether it is a fence between threads, and not one between proxies or for the start of an mbarrier.
[[nodiscard]] bool is_memory_fence(const Instruction& instruction);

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

/// Calls `visit` on each register in an operand.
template <class Visit>
void for_each_register(const Operand& operand, const Visit& visit) {
  for_each_part(operand, [&](const Operand& part) {
    if (part.kind == Operand::Kind::reg) visit(part.reg);
  });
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
