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
  not_finite,  ///< separated, with a side that is infinite or undefined
  finite,      ///< separated by finite values, or a condition that holds
};

/// What an evaluator must cover to judge the pair.
[[nodiscard]] std::vector<term::TermId> roots_of(reduce::CellPair pair, const Demand& demand);

/// The finding for each pair, by more than the loose literals explain. Leaves the point as it was.
[[nodiscard]] std::vector<Finding> judge_each(exact::Evaluator& evaluator, std::span<const reduce::CellPair> pairs,
                                              std::span<const LooseLiteral> loose);

/// The worst finding for the pair and all that is demanded. Leaves the point as it was.
[[nodiscard]] Finding judge(exact::Evaluator& evaluator, reduce::CellPair pair, const Demand& demand);

}  // namespace kerneq::witness
