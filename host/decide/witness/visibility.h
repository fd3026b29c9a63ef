// How much a point that separates a pair would show if the kernels were run on it.
//
// This only ranks witnesses, so it works with approximate numbers. The faintest is as true as the plainest.
#pragma once

#include "decide/exact/evaluator.h"
#include "reduce/classes.h"

namespace kerneq::witness {

/// The visibility of a difference of about a thousand ulps of f32 at 1. None counts as greater.
inline constexpr int kPlainlyVisible = -13;

/// The difference at the evaluator's point, over the size of the reference. Infinite unless both are finite reals.
[[nodiscard]] Number relative_difference(exact::Evaluator& evaluator, reduce::CellPair pair);

/// Log2 of the lesser of the absolute and the relative difference.
[[nodiscard]] int visibility(Number difference, Number reference);

/// The same at the evaluator's point. Where a side is not finite, or the machine would
/// overflow on the way, it is put below any difference of finite values that f32 shows.
[[nodiscard]] int visibility(exact::Evaluator& evaluator, reduce::CellPair pair);

}  // namespace kerneq::witness
