// Whether the machine's two results stay within a tolerance of each other: |candidate - reference| <= atol + rtol
// |reference|.
#pragma once

#include "kerneq/bound.h"
#include "rounding/analysis.h"

namespace kerneq::rounding {

struct Roots {
  Position reference = 0;
  Position candidate = 0;
};

/// For two sides that are equal over the reals, from their mixed bounds.
[[nodiscard]] Tolerance mixed_tolerance(const Enclosure& reference, const Enclosure& candidate);

/// Whether the enclosures prove it.
[[nodiscard]] bool is_within(const Enclosure& reference, const Enclosure& candidate, bool are_equal,
                             Tolerance tolerance);

/// Tries to prove it by halving the ranges of a few inputs, within a fixed amount of work.
[[nodiscard]] bool is_within_by_boxes(const Dag& dag, Roots roots, const Analysis& analysis, bool are_equal,
                                      Tolerance tolerance);

/// How many times its tolerance the difference is, on a machine that has run. Infinite if just one side is not finite.
[[nodiscard]] double excess(const Machine& machine, Roots roots, Tolerance tolerance);

/// Whether it is exceeded at the point on every machine that keeps to the documented errors.
[[nodiscard]] bool is_exceeded(const Dag& dag, Roots roots, const Analysis& analysis, Tolerance tolerance,
                               const Point& point);

}  // namespace kerneq::rounding
