// Makes a lookup of a choice that tests one index against many constants.
//
// `if (j == label) picked = x[j]` in a loop, summed over threads, is `x[label]`; so is a read of a copy in shared
// memory.
#pragma once

#include <absl/container/flat_hash_set.h>

#include <optional>

#include "decide/prove/substitution.h"

namespace kerneq::prove {

class OneHot {
 public:
  OneHot(term::Store& store, const Budget& budget)
      : store_(store), folds_(store, budget, [this](term::TermId term) { return as_lookup(term); }) {}
  OneHot(const OneHot&) = delete;
  OneHot& operator=(const OneHot&) = delete;

  /// The same function, wherever its partial operations are defined.
  [[nodiscard]] term::TermId folded(term::TermId root) { return folds_.apply(root); }

 private:
  [[nodiscard]] std::optional<term::TermId> as_lookup(term::TermId root);

  term::Store& store_;
  Substitution folds_;
  /// The parts of large choices that were no lookups.
  absl::flat_hash_set<term::TermId> tried_;
};

}  // namespace kerneq::prove
