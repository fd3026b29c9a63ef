// Tests classes on their templates' tapes, with nothing expanded.
//
// Each side's fingerprint comes from its own template, compiled once and run for every instance that is wanted. Both
// are functions of the tensors' own elements, so they compare across tapes. An identity test speaks only for the inputs
// at which every partial operation is defined, so a cell is taken only if ranges show that to be all inputs.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "decide/literals/readings.h"
#include "decide/tally.h"
#include "kerneq/evaluator.h"
#include "reduce/classes.h"

namespace kerneq::decide {

struct TapeResults {
  /// For each class that was asked about; none if it was not taken.
  std::vector<std::optional<eval::Agreement>> agreements;
  /// Whether dot products were only named, so that sides may agree after all once those are multiplied out.
  bool named_dots = false;
  std::optional<double> log2_error_bound;  ///< as in `Fingerprints`
  Tally tally;                             ///< of the work alone
};

struct TapeRequest {
  std::size_t classes = 0;  ///< that the families were made for
  std::size_t total_pairs = 0;
  bool may_name_dots = true;
};

[[nodiscard]] TapeResults test_on_tapes(std::vector<reduce::Family> families, const literals::Readings& readings,
                                        const TapeRequest& request, const Options& options, const Budget& budget);

}  // namespace kerneq::decide
