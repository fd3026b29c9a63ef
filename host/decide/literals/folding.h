// What the machine makes of a term without a variable.
//
// nvcc folds `1 - 95 / 100.0f` into 0.050000012 in one program, while the other computes it from an argument.
// Cancellation takes such a literal further from the exact value than any rounding of it, yet both hold the same bits.
// Terms do not say whether a product was fused into a sum, so both are worked out.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "term/store.h"

namespace kerneq::literals {

class Folding {
 public:
  Folding(term::Store& store, const Budget& budget) : store_(store), budget_(budget) {}

  /// The literals that it folds into, with products fused and not. Each operation rounds to its widest literal's
  /// format. Empty for a literal, for a term with a variable, and where a value on the way is not a finite real.
  [[nodiscard]] std::vector<term::TermId> literals_for(term::TermId term);

 private:
  using Folded = std::optional<std::array<term::TermId, 2>>;

  [[nodiscard]] Folded fold(term::TermId term);
  [[nodiscard]] term::TermId fold(term::TermId term, bool fused);
  [[nodiscard]] term::TermId rounded(term::TermId operation, Type format);

  term::Store& store_;
  const Budget& budget_;
  absl::flat_hash_map<term::TermId, Folded> folded_;
};

}  // namespace kerneq::literals
