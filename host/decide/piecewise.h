// The rung for what is piecewise: Z3, with the parts on which both programs agree merged and cut.
#pragma once

#include "decide/workbench.h"

namespace kerneq::decide {

/// `Impossible` is a proof. A model is only ever of the uncut terms, and still needs confirming.
[[nodiscard]] smt::Outcome can_differ(Workbench& bench, reduce::CellPair pair, smt::Limits limits);

}  // namespace kerneq::decide
