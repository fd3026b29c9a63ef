// What intervals alone miss of a softmax: that x - max(..., x, ...) is never positive, and that it is 0 for some x.
//
// These facts are of exact values. The machine's follow from their errors.
#pragma once

#include <vector>

#include "rounding/dag.h"
#include "rounding/enclosure.h"

namespace kerneq::rounding {

/// A range for each node, which is all reals where nothing is known.
[[nodiscard]] std::vector<Interval> ranges_from_shifts(const Dag& dag);

}  // namespace kerneq::rounding
