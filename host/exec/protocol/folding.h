// Turns "read a cell, compute, write it back", where nothing can come in between, into the atomic that does the same.
//
// The read gives a *guess*: a mark of its own. If what is written is the guess plus, or the larger of the guess and,
// something else, the guess cancels. Any other use of it stays marked, and so gives `unknown`.
#pragma once

#include "exec/cta/cta.h"

namespace kerneq::exec {

[[nodiscard]] Value make_guess(Cta& cta, Strand strand, unsigned width, const Place& place = {});

/// Writes `value` at `skip` past the target. `how` gives the scope and the lock.
void store_folded(Cta& cta, const Targets& targets, std::int64_t skip, unsigned width, const Value& guess,
                  const Value& value, Update how);

}  // namespace kerneq::exec
