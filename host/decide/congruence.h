// Shows that two terms are the same at every input, by the laws that infinities and NaN obey too.
//
// Sums, products and maxima may be regrouped, x / s is x * (1 / s), and a finite factor may be distributed. A factor
// that may be infinite may not: at s = 0, (a + b) / s is infinite where a / s + b / s can be NaN. So each side is
// written as a finite part plus a list of products, each with a finite coefficient, and like products are never added.
// The finite parts, the coefficients and the finite operands are then matched as twins. So is a polynomial that can be
// NaN but never infinite, if the same encodings make it NaN.
#pragma once

#include <span>
#include <vector>

#include "decide/obligations.h"

namespace kerneq::decide {

/// One answer for each pair. False says nothing.
[[nodiscard]] std::vector<bool> congruent(Workbench& bench, Obligations& obligations,
                                          std::span<const reduce::CellPair> pairs);

}  // namespace kerneq::decide
