// Float operations that several families are built on.
#pragma once

#include "exec/instructions/emitter.h"

namespace kerneq::exec {

[[nodiscard]] Slot is_nan(Emitter& emit, Type format, Slot x);
/// `.sat`: clamps to [0, 1], and takes NaN to 0.
[[nodiscard]] Slot clamp_to_unit(Emitter& emit, Type format, Slot x);
/// `x` within [low, high]. NaN stays NaN.
[[nodiscard]] Slot clamp(Emitter& emit, Type format, Slot x, double low, double high);
[[nodiscard]] Slot copy_sign(Emitter& emit, Type format, Slot magnitude, Slot sign);

}  // namespace kerneq::exec
