// Decides the classes of one batch.
#pragma once

#include <optional>
#include <vector>

#include "decide/literals/readings.h"
#include "decide/tally.h"

namespace kerneq::decide {

/// A refuted check starts again for a reading that makes its count exact only while it has fewer than this.
inline constexpr std::size_t kFewReadings = 8;

/// What earlier batches leave for a later one.
struct SoFar {
  std::size_t classes = 0;  ///< in the whole check
  literals::Readings readings;
  bool refuted = false;
  bool open = false;
  Evidence evidence = Evidence::proof;
};

/// Its indices count from the batch's first class.
struct BatchResult {
  std::vector<Standing> standings;
  std::optional<Refuted> refuted;
  std::optional<Open> open;
  /// If set, the rest means nothing: the check must start again with these readings.
  std::optional<literals::Readings> readings;
  Tally tally;
};

[[nodiscard]] BatchResult decide_batch(reduce::Batch& batch, const SoFar& so_far, const Options& options,
                                       const Budget& budget);

}  // namespace kerneq::decide
