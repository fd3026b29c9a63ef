// Says whether the evaluator's present point separates a pair. Search and confirmation share this one rule.
#pragma once

#include <cstdint>
#include <vector>

#include "decide/exact/evaluator.h"
#include "decide/witness/witness.h"

namespace kerneq::witness {

/// From worst to best.
enum class Finding : std::uint8_t {
  nothing,
  not_finite,  ///< separated, with a side that is infinite or NaN
  finite,      ///< separated by finite values, or a condition that holds
};

/// What an evaluator must cover to judge the pair.
[[nodiscard]] std::vector<term::TermId> roots_of(reduce::CellPair pair, const Demand& demand);

/// For a pair that is apart: whether it stays so if a divisor that is 0 is -0 on the machine. Terms do not say that, so
/// each sign is tried unless the zero is certainly +0. Leaves the point as it was.
[[nodiscard]] bool is_apart_at_either_zero(exact::Evaluator& evaluator, reduce::CellPair pair);

/// The worst finding for the pair and all that is demanded. Leaves the point as it was.
[[nodiscard]] Finding judge(exact::Evaluator& evaluator, reduce::CellPair pair, const Demand& demand);

}  // namespace kerneq::witness
