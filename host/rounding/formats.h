// The spacing of floats, and the values that a tensor can hold.
#pragma once

#include "base/types.h"

namespace kerneq::rounding {

[[nodiscard]] double least_normal(Type format);
/// The widest gap between neighbours of `bits` bits, among the numbers up to that size.
[[nodiscard]] double spacing(Type format, int bits, double size);

/// The value nearest to `wish` that the tensor's type holds within its bounds.
[[nodiscard]] Number admitted(const Tensor& tensor, Number wish);
/// 0, or the nearest to it.
[[nodiscard]] inline Number plainest(const Tensor& tensor) { return admitted(tensor, 0); }

}  // namespace kerneq::rounding
