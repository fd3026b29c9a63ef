// The tools that the rewrites and the rungs share while they work on one store. One for each thread.
#pragma once

#include <functional>
#include <utility>

#include "decide/fingerprint/fingerprint.h"
#include "decide/literals/readings.h"
#include "decide/prove/argmax.h"
#include "decide/prove/clamps.h"
#include "decide/prove/guards.h"
#include "decide/prove/merges.h"
#include "decide/prove/one_hot.h"
#include "decide/prove/prover.h"
#include "decide/prove/ranges.h"
#include "decide/smt/solver.h"
#include "decide/tally.h"
#include "decide/witness/search.h"

namespace kerneq::decide {

struct Workbench {
  Workbench(term::Store& terms, const Options& settings, const Budget& limits, literals::Readings readings = {})
      : store(terms),
        options(settings),
        budget(limits),
        prover(terms, limits),
        ranges(terms, limits),
        solver(limits, settings.explain),
        as_read(terms, std::move(readings), limits),
        merges(terms, limits),
        argmax(terms, limits),
        one_hot(terms, limits),
        guards(terms, ranges.dominance(), limits),
        clamps(terms, ranges, limits) {}

  void count(const Fingerprints& fingerprints);
  /// The tally, with the work of the searches.
  [[nodiscard]] Tally total() const;
  [[nodiscard]] witness::Effort search(std::uint64_t work, bool shrink = true) {
    return {options.seed, work, shrink, options.backend, &screening};
  }
  /// How far a reading may move each literal.
  [[nodiscard]] auto slack() const { return std::bind_front(literals::reach_of_readings, std::cref(store)); }

  term::Store& store;
  const Options& options;
  const Budget& budget;
  prove::Prover prover;
  prove::Ranges ranges;
  smt::Solver solver;
  literals::AsRead as_read;
  prove::Merges merges;
  prove::Argmax argmax;
  prove::OneHot one_hot;
  prove::Guards guards;
  prove::Clamps clamps;
  Tally tally;
  witness::Screening screening;
};

}  // namespace kerneq::decide
