// Proves that two reals differ by less than half an ulp of f32, as `x > 20 ? x : log1p(exp(x))` does from its second
// arm.
//
// The bound is relative, so a tiny addend is not negligible beside a value that may be 0. First each side loses the
// thresholds past which one arm is as good as the other, where that error can be followed to the result. What is left
// is split into cases at its own thresholds, and each case is an identity or has a ratio that `Estimates` bounds.
#pragma once

#include <absl/functional/function_ref.h>

#include <optional>

#include "base/budget.h"
#include "decide/prove/ranges.h"
#include "decide/prove/values.h"

namespace kerneq::prove {

/// No f32 has half an ulp that is a smaller part of it.
inline constexpr double kHalfUlp = 0x1p-25;

/// An e under `kHalfUlp` such that the second side is within e times the first of it, wherever their partial operations
/// are defined. `are_equal` must be a proof.
[[nodiscard]] std::optional<double> negligible_difference(term::Store& store, Ranges& ranges, Sides sides,
                                                          absl::FunctionRef<bool(Sides)> are_equal,
                                                          const Budget& budget);

}  // namespace kerneq::prove
