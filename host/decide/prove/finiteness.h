// Settles tests of whether a real is finite, or is a number at all.
//
// Programs make them (`isnan`, `m == -inf`, `x == y ? 0 : x - y`), and so does the store wherever a partial operation
// meets an infinity. They hold wherever the tested term is defined, and until they are gone they hide the algebra
// beneath them.
#pragma once

#include <optional>

#include "base/budget.h"
#include "decide/prove/ranges.h"
#include "decide/prove/substitution.h"
#include "term/store.h"

namespace kerneq::prove {

/// The f of a condition that is `f == f` or `f - f == 0`.
[[nodiscard]] std::optional<term::TermId> tested_for_finiteness(const term::Store& store, term::TermId term);

/// The f of max(f, -inf) or min(f, inf), which is f unless that is NaN.
[[nodiscard]] std::optional<term::TermId> seeded(const term::Store& store, term::TermId term);

/// Takes out the tests and the seeds of terms that are defined everywhere, which changes no value at any input.
class Finiteness {
 public:
  /// For the terms that the store has now.
  Finiteness(term::Store& store, Ranges& ranges, const Budget& budget);

  [[nodiscard]] term::TermId settled(term::TermId root) { return has_tests_ ? substitution_.apply(root) : root; }

 private:
  Substitution substitution_;
  bool has_gaps_;
  bool has_tests_;
};

}  // namespace kerneq::prove
