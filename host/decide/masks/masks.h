// Pairs in which -inf may stand anywhere, as under an additive mask.
//
// An identity test takes each condition for a variable of its own, so it cannot see that a sum is 0 wherever its guard
// holds. Here that is worked out for all masks at once, until equal terms have the same conditions.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "decide/prove/ranges.h"
#include "kerneq/report.h"
#include "reduce/classes.h"

namespace kerneq::masks {

struct Unmasked {
  /// Terms with no infinity or NaN written in them. If they agree at every input, so does the pair.
  std::optional<reduce::CellPair> pair;
  /// Otherwise, perhaps, an input on which just one side is infinite or NaN. It is only a suggestion.
  std::optional<Inputs> apart;
};

/// Whether `unmask` may have anything to say of a pair.
[[nodiscard]] bool may_be_masked(const term::Store& store, reduce::CellPair pair);

enum class Method : std::uint8_t {
  maxima,     ///< keeps the terms' structure, and gives each maximum one form
  monomials,  ///< multiplies out, so that the maxima cancel
};

/// Only the first pair that is apart gets an input.
[[nodiscard]] std::vector<Unmasked> unmask(term::Store& store, prove::Ranges& ranges,
                                           std::span<const reduce::CellPair> pairs, Method method,
                                           const Budget& budget);

}  // namespace kerneq::masks
