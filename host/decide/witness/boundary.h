// The places where a term jumps, bends or stops being finite, and a way to put a point on one.
//
// A random input never lands there, and it is where `>` parts from `>=`.
#pragma once

#include <optional>
#include <random>
#include <vector>

#include "decide/witness/point.h"

namespace kerneq::witness {

/// The comparisons, extrema, roundings and partial operations of a cone, operands first.
[[nodiscard]] std::vector<term::Cone::Position> find_boundaries(const exact::Evaluator& evaluator);

/// Those of the boundaries that are steps, or else comparisons, if the cone has a rounding; and otherwise none.
[[nodiscard]] std::vector<term::Cone::Position> jumps_after_rounding(const exact::Evaluator& evaluator,
                                                                     std::span<const term::Cone::Position> boundaries);

/// Picks a variable under the boundary at random and moves it there, as nearly as the secant method gets.
/// Returns the variable, or none if the walk down found none.
std::optional<Point::Variable> move_to_boundary(Point& point, term::Cone::Position boundary, std::mt19937_64& random);

}  // namespace kerneq::witness
