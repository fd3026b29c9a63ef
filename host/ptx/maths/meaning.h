// What one instruction computes, as values.
#pragma once

#include <functional>

#include "ptx/kernel.h"
#include "ptx/maths/values.h"

namespace kerneq::ptx::maths {

/// What a thread holds beside its registers.
struct Hidden {
  Value memory;  ///< all of its local memory
  Value carry;
};

struct Meaning {
  Sources sources;  ///< of the operands after the first, if it is arithmetic
  Sources results;  ///< for the parts of the first operand; none if they are not known
  Hidden after;
  /// Arithmetic, a load that always gives the same, or an access to local memory.
  bool is_understood = false;
};

/// Ignores the guard.
[[nodiscard]] Meaning meaning_of(const Instruction& instruction, const Kernel& kernel, Values& values, Hidden before,
                                 const std::function<Value(RegisterId)>& read);

/// The variable that a value is an address in, at a constant offset.
[[nodiscard]] std::optional<VariableId> variable_at(const Values& values, Value address);

[[nodiscard]] bool reads_carry(const Instruction& instruction);
/// Whether it reads or writes the carry flag.
[[nodiscard]] bool uses_carry(const Instruction& instruction);

}  // namespace kerneq::ptx::maths
