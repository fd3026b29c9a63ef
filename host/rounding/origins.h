// Says which operations of a program an error comes from.
#pragma once

#include "rounding/analysis.h"

namespace kerneq::rounding {

/// The part of the bound at `root` that each operation adds, to first order. The parts add up to 1.
[[nodiscard]] std::vector<std::pair<term::Stamp, double>> shares(const Dag& dag, const Enclosures& known,
                                                                 Position root);

/// For a root with no bound: the first operation on the way to it that has none.
[[nodiscard]] std::optional<Position> first_unbounded(const Dag& dag, const Enclosures& known, Position root);

/// The operation that ends the narrowest chain of three or more rounded additions under `root`.
[[nodiscard]] std::optional<term::Stamp> narrowest_accumulator(const Dag& dag, Position root);

}  // namespace kerneq::rounding
