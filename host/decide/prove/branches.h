// Two ways round a branch on the order of two reals. Both hold wherever every partial operation is defined.
#pragma once

#include <cstdint>

#include "base/budget.h"
#include "decide/prove/prover.h"
#include "term/store.h"

namespace kerneq::prove {

/// A select that picks the greater or the lesser of its arms, as that `max` or `min`. One whose arms are the
/// same but for the shift under an exponential, as when online softmax branches on a new maximum, as one arm shifted
/// by the `max`. Otherwise the term itself. With no `steps`, only the plainest are found.
[[nodiscard]] term::TermId without_branch(term::Store& store, Prover& prover, term::TermId term, std::uint64_t steps);

/// Proves the terms equal on each side of a few of their kinks, one case at a time. Each case may take `steps`.
[[nodiscard]] bool equal_by_cases(term::Store& store, Prover& prover, term::TermId a, term::TermId b,
                                  std::uint64_t steps, const Budget& budget);

}  // namespace kerneq::prove
