// Splits a claim by the values of an integer of small range that steers it, such as a length or an argmax.
#pragma once

#include <array>
#include <vector>

#include "base/budget.h"
#include "term/store.h"

namespace kerneq::prove {

using Sides = std::array<term::TermId, 2>;

/// The sides at each value of the integer that most comparisons depend on. Empty if there is none, or that takes long.
[[nodiscard]] std::vector<Sides> at_each_value(term::Store& store, Sides sides, const Budget& budget);

}  // namespace kerneq::prove
