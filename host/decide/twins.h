// Finds the terms of a list that are one function, wherever the partial operations under them are defined.
//
// A long recurrence, such as Welford's, may be too much for the prover and nothing for an identity test. The tally says
// which of the two a match rests on.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>

#include "decide/workbench.h"

namespace kerneq::decide {

/// For a pair whose fingerprints agree: a proof, or else reliance on that test. False if `--strict` gets no proof.
[[nodiscard]] bool confirm_twins(Workbench& bench, reduce::CellPair pair, std::optional<double> log2_error_bound);

class Twins {
 public:
  Twins(Workbench& bench, std::span<const term::TermId> terms);

  /// The first of the listed terms that is the same function, or else the term itself.
  [[nodiscard]] term::TermId first(term::TermId term);

 private:
  struct Match {
    term::TermId first;
    reduce::CellPair tested;
    bool confirmed = false;
  };

  Workbench& bench_;
  absl::flat_hash_map<term::TermId, Match> matches_;
  std::optional<double> log2_error_bound_;
};

}  // namespace kerneq::decide
