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
/// The same, for two floats that are then divided by, so that the signs of their zeros show.
[[nodiscard]] std::array<oracle::Program, 2> random_divisors(Random& random);
/// Two expressions of that type in prefix form, of the floats `x` and `y` and the integers `m` and `n`.
[[nodiscard]] std::array<oracle::Program, 2> written_twins(char type, std::array<std::string_view, 2> texts);

/// Values at which programs of this kind go wrong.
[[nodiscard]] float edge_float(Random& random);
[[nodiscard]] std::int32_t edge_integer(Random& random);

}  // namespace kerneq::testing
