// Finds a short witness for a pair that is too large to be searched in exact arithmetic.
//
// A dense point that separates the pair is thinned by bisection, in doubles: first whole tensors are left out, and then
// halves of what is read of each. Only the few elements that remain are evaluated exactly, once.
#pragma once

#include "decide/witness/screen.h"

namespace kerneq::witness {

/// The sides differ by more than an ulp of f32, wherever within its slack, or its radius in `demand`, each literal is.
[[nodiscard]] std::optional<Separation> separate_sparsely(const term::Store& store, reduce::CellPair pair,
                                                          const Demand& demand, const Slack& slack, std::uint64_t seed,
                                                          const Budget& budget);

}  // namespace kerneq::witness
