// Looks for readings under which two programs agree.
#pragma once

#include <array>
#include <functional>
#include <optional>

#include "decide/literals/readings.h"
#include "decide/literals/survey.h"

namespace kerneq::literals {

using Agrees = std::function<bool(reduce::CellPair)>;

/// `fixed` with the literals that the machine makes of constant expressions of either side: those that the other side
/// has, and those that are more than an ulp off, which it may have folded further.
[[nodiscard]] Readings with_folds(term::Store& store, const std::array<Survey, 2>& sides, Readings fixed,
                                  const Budget& budget);

/// `fixed` with further readings, each of which is needed, such that the pair as read `agrees`.
[[nodiscard]] std::optional<Readings> match(term::Store& store, reduce::CellPair pair, const Readings& fixed,
                                            const Agrees& agrees, const Budget& budget);

/// The same with only the likeliest few choices, and no folds, for a pair that is dear to test.
[[nodiscard]] std::optional<Readings> match_likeliest(term::Store& store, reduce::CellPair pair, const Readings& fixed,
                                                      const Agrees& agrees, const Budget& budget);

}  // namespace kerneq::literals
