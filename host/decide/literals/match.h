// Looks for readings under which two programs agree.
#pragma once

#include <functional>
#include <optional>

#include "decide/literals/readings.h"

namespace kerneq::literals {

using Agrees = std::function<bool(reduce::CellPair)>;

/// `fixed` with further readings, each of which is needed, such that the pair as read `agrees`.
[[nodiscard]] std::optional<Readings> match(term::Store& store, reduce::CellPair pair, const Readings& fixed,
                                            const Agrees& agrees, const Budget& budget);

}  // namespace kerneq::literals
