// What the GPU computes for concrete floats, bit for bit.
#pragma once

#include <cstdint>
#include <optional>

#include "exec/instructions/emitter.h"

namespace kerneq::exec {

struct MachineResult {
  std::uint64_t bits = 0;
  bool exact = false;  ///< whether nothing was rounded away
};

/// Each gives nothing where the last bit is in doubt. `y` is ignored by a function of one operand.
[[nodiscard]] std::optional<MachineResult> machine_result(term::Op op, FloatMode mode, Number x, Number y);
[[nodiscard]] std::optional<MachineResult> machine_multiply_add(FloatMode mode, Number x, Number y, Number z);

}  // namespace kerneq::exec
