// What a witness must show before it counts: a difference that neither a reading nor rounding explains.
#pragma once

#include "decide/literals/readings.h"
#include "decide/witness/witness.h"

namespace kerneq::literals {

[[nodiscard]] witness::Demand demand_for(term::Store& store, reduce::CellPair pair, const Readings& readings,
                                         const Budget& budget);

}  // namespace kerneq::literals
