// Rewrites functions that fingerprints only hash into the algebra that they follow, where that is possible.
//
// The prover knows all of this and more. These are for checks with too many classes to prove.
#pragma once

#include "base/budget.h"
#include "term/store.h"

namespace kerneq::prove {

/// A power with a small constant exponent as a product or a root, and a function of constants as the fraction that it
/// is exactly, such as sqrt(64). A whole shift leaves a power of two, and a logarithm an exponential. A test for
/// finiteness is true. Otherwise the term itself. The result is the same wherever every partial operation in the term
/// is defined.
[[nodiscard]] term::TermId as_algebra(term::Store& store, term::TermId term, const Budget& budget);

}  // namespace kerneq::prove
