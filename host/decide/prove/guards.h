// Gives one form to the guards that kernels put round a scale.
//
// One that only spares work, as in `g == 1 ? x : x * g`, is dropped. One against a row of zeros may be on the row's
// largest magnitude, on its inverse or on the result. It moves outwards, which leaves the plain quotient in one arm,
// and a constant in the other.
#pragma once

#include <optional>

#include "decide/prove/dominance.h"
#include "decide/prove/substitution.h"

namespace kerneq::prove {

class Guards {
 public:
  Guards(term::Store& store, Dominance& dominance, const Budget& budget)
      : store_(store),
        dominance_(dominance),
        rewrite_(store, budget, nullptr, [this](term::TermId term) { return rewritten(term); }) {}
  Guards(const Guards&) = delete;
  Guards& operator=(const Guards&) = delete;

  /// The same function, wherever its partial operations are defined.
  [[nodiscard]] term::TermId outermost(term::TermId root) { return rewrite_.apply(root); }

 private:
  [[nodiscard]] term::TermId rewritten(term::TermId term);
  /// The largest magnitude whose sign the comparison tests, if there is one.
  [[nodiscard]] std::optional<term::TermId> tested_by(term::TermId comparison);
  [[nodiscard]] term::TermId hoisted(term::TermId term);

  term::Store& store_;
  Dominance& dominance_;
  Substitution rewrite_;
};

}  // namespace kerneq::prove
