// Guesses which variables a fault involves, from how the two sides use them.
//
// Kernels treat the elements of a tensor alike, so an element that is used unlike its neighbours is the place to look:
// the one that a maximum leaves out, or the pair that a dot product drops.
#pragma once

#include <vector>

#include "decide/witness/point.h"

namespace kerneq::witness {

/// Every variable, those with the rarest pattern of uses under `first` and `second` at the front.
[[nodiscard]] std::vector<Point::Variable> rank_suspects(const Point& point, term::TermId first, term::TermId second);

}  // namespace kerneq::witness
