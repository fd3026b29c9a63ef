// What the PTX ISA asks of a running instruction, beyond what an assembler can check, in one table.
//
// A family's file gives an instruction's meaning where these hold. It need not test them: `Decoder` does.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "exec/cta/teams.h"
#include "exec/instructions/emitter.h"
#include "exec/memory/addressing.h"
#include "ptx/kernel.h"

namespace kerneq::exec {

struct Requirements {
  Spaces spaces = Spaces::all();  ///< that its addresses may point into
  std::optional<Team> team;       ///< that must all execute it
  bool has_uniform_guard = false;
  std::optional<std::size_t> uniform_operand;  ///< that must be the same in all the threads of a warp that execute it
};

/// A row applies to an instruction that has one of its opcodes and, if it lists any modifiers, one of those.
struct RequirementRow {
  std::vector<ptx::Opcode> opcodes;
  std::vector<ptx::Modifier> modifiers;
  Requirements needs;
};

[[nodiscard]] std::span<const RequirementRow> requirement_rows();
/// Of all the rows that apply.
[[nodiscard]] Requirements requirements_of(const ptx::Instruction& instruction);

/// The verdict is `unknown` if any input makes `condition` hold. `what` names the situation.
void forbid(Emitter& emit, Slot condition, std::string_view what);
/// The same if two threads of a warp can differ in `value`.
void require_uniform(Emitter& emit, Slot value, std::string_view what);

}  // namespace kerneq::exec
