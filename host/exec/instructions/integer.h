// Integer operations that several families are built on.
#pragma once

#include "exec/instructions/emitter.h"

namespace kerneq::exec {

[[nodiscard]] Slot is_less(Emitter& emit, bool is_signed, Slot x, Slot y);
[[nodiscard]] Slot extremum(Emitter& emit, bool is_max, bool is_signed, Slot x, Slot y);
/// The nearest value of the integer type `to`.
[[nodiscard]] Slot saturate(Emitter& emit, Slot x, bool is_signed, Type to);

}  // namespace kerneq::exec
