// The tools that the rungs share while they work on one store. One for each thread.
#pragma once

#include <span>
#include <vector>

#include "decide/fingerprint/fingerprint.h"
#include "decide/prove/prover.h"
#include "decide/prove/ranges.h"
#include "decide/smt/solver.h"
#include "decide/tally.h"
#include "decide/witness/search.h"

namespace kerneq::decide {

struct Agreements {
  std::vector<Agreement> of_pairs;
  std::optional<double> log2_error_bound;
};

struct Workbench {
  Workbench(term::Store& terms, const Options& settings, const Budget& limits)
      : store(terms), options(settings), budget(limits), prover(terms, limits), ranges(terms, limits), solver(limits) {}

  /// Tests the pairs that disagree once more, with powers and roots rewritten. `total_pairs` is over the whole check.
  [[nodiscard]] Agreements fingerprint(std::span<const reduce::CellPair> pairs, std::uint64_t total_pairs = 1);
  void count(const Fingerprints& fingerprints);
  [[nodiscard]] witness::Effort search(std::uint64_t work, bool shrink = true) const {
    return {options.seed, work, shrink, options.backend};
  }

  term::Store& store;
  const Options& options;
  const Budget& budget;
  prove::Prover prover;
  prove::Ranges ranges;
  smt::Solver solver;
  Tally tally;
};

}  // namespace kerneq::decide
