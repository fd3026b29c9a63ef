// Puts the executor's faults into the user's terms.
#pragma once

#include "exec/program.h"
#include "reduce/pairing.h"
#include "reduce/suspects.h"

namespace kerneq {

/// `fault` is one of the five kinds, and reaches `suspect`.
[[nodiscard]] Unsafe describe_fault(const exec::Program& program, Side side, const exec::Fault& fault,
                                    const reduce::Suspect& suspect);

/// Why the verdict is `unknown`, for a fault of any other kind. It `is_reached` if an input is known to lead to it.
[[nodiscard]] std::string describe_doubt(const exec::Program& program, Side side, const exec::Fault& fault,
                                         bool is_reached);

/// `program` leaves a cell unwritten, on some inputs or on all. `other` is the other side, if there is one.
[[nodiscard]] Unsafe describe_unwritten(const exec::Program& program, Side side, const reduce::CellName& cell,
                                        const exec::Program* other);

/// The line that last wrote the span's first cell, if any did.
[[nodiscard]] std::optional<Location> writer_of(const exec::Program& program, const exec::Span& span);

}  // namespace kerneq
