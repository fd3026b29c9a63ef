// Random pairs of programs that differ in a few places, as a kernel and its optimised version do. Some of those
// changes keep the function, and most keep it only for some values.
#pragma once

#include <array>

#include "generated/random.h"
#include "twins/oracle.h"

namespace kerneq::testing {

/// The inputs are this many floats, and then that many integers.
inline constexpr int kFloatInputs = 2;
inline constexpr int kIntegerInputs = 2;

[[nodiscard]] std::array<oracle::Program, 2> random_twins(Random& random);

/// Values at which programs of this kind go wrong.
[[nodiscard]] float edge_float(Random& random);
[[nodiscard]] std::int32_t edge_integer(Random& random);

}  // namespace kerneq::testing
