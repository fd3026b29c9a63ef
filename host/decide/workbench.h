// The tools that the rungs share while they work on one store. One for each thread.
#pragma once

#include <span>
#include <vector>

#include "decide/fingerprint/fingerprint.h"
#include "decide/prove/argmax.h"
#include "decide/prove/clamps.h"
#include "decide/prove/guards.h"
#include "decide/prove/one_hot.h"
#include "decide/prove/prover.h"
#include "decide/prove/ranges.h"
#include "decide/smt/solver.h"
#include "decide/tally.h"
#include "decide/witness/search.h"

namespace kerneq::decide {

struct Agreements {
  std::vector<Agreement> of_pairs;
  std::optional<double> log2_error_bound;
  /// Each pair in the form that was tested last, which is the same wherever its partial operations are defined.
  std::vector<reduce::CellPair> tested;
};

struct Workbench {
  Workbench(term::Store& terms, const Options& settings, const Budget& limits)
      : store(terms),
        options(settings),
        budget(limits),
        prover(terms, limits),
        ranges(terms, limits),
        solver(limits),
        argmax(terms, limits),
        one_hot(terms, limits),
        guards(terms, ranges.dominance(), limits),
        clamps(terms, ranges, limits) {}

  /// Tests the pairs that disagree once more, with powers, roots and branches rewritten. `total_pairs` is over the
  /// whole check.
  [[nodiscard]] Agreements fingerprint(std::span<const reduce::CellPair> pairs, std::uint64_t total_pairs = 1);
  /// The pair with its searches, lookups and quantised values in one form each.
  [[nodiscard]] reduce::CellPair normalised(reduce::CellPair pair);
  void count(const Fingerprints& fingerprints);
  /// The tally, with the work of the searches.
  [[nodiscard]] Tally total() const;
  [[nodiscard]] witness::Effort search(std::uint64_t work, bool shrink = true) {
    return {options.seed, work, shrink, options.backend, &screening};
  }

  term::Store& store;
  const Options& options;
  const Budget& budget;
  prove::Prover prover;
  prove::Ranges ranges;
  smt::Solver solver;
  prove::Argmax argmax;
  prove::OneHot one_hot;
  prove::Guards guards;
  prove::Clamps clamps;
  Tally tally;
  witness::Screening screening;
};

}  // namespace kerneq::decide
