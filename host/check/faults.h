// Puts the executor's faults into the user's terms.
#pragma once

#include "exec/program.h"
#include "reduce/pairing.h"
#include "reduce/suspects.h"

namespace kerneq {

/// `fault` is one of the five kinds, and reaches `suspect`.
[[nodiscard]] Unsafe describe_fault(const exec::Program& program, Side side, const exec::Fault& fault,
                                    const reduce::Suspect& suspect);

/// Why the verdict is `unknown`, for a fault of any other kind.
[[nodiscard]] std::string describe_doubt(const exec::Program& program, Side side, const exec::Fault& fault);

/// `side` leaves a cell unwritten that `other` writes.
[[nodiscard]] Unsafe describe_unwritten(const exec::Program& other, Side side, const reduce::CellClass& cells);

/// The line that last wrote the span's first cell, if any did.
[[nodiscard]] std::optional<Location> writer_of(const exec::Program& program, const exec::Span& span);

}  // namespace kerneq
