// Drops the guards that change nothing because what they protect is 0: the factor that rescales an empty sum, and the
// branch round a tile that is all masked.
#pragma once

#include "decide/masks/facts.h"

namespace kerneq::masks {

/// The same function as `term`, whose operands have been through here.
[[nodiscard]] term::TermId without_idle_guards(term::Store& store, Facts& facts, term::TermId term,
                                               const Budget& budget);

}  // namespace kerneq::masks
