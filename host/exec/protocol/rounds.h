// Runs a launch whose CTAs hand work to each other through flags, counters or locks.
//
// Each *round* runs the CTAs that can go on, as if they were a launch of their own. That is one order of many, so
// `audit` must then show that no other gives anything else. Barriers of the whole grid allow no other order, and
// need no audit.
#pragma once

#include <functional>
#include <string>

#include "exec/grid/cover.h"
#include "exec/protocol/journal.h"
#include "exec/protocol/residency.h"

namespace kerneq::exec {

/// What a launch leaves.
struct LaunchEffects {
  std::vector<Contents> contents;
  std::vector<std::unique_ptr<Template>> templates;
  bool stopped = false;
  bool conflicts_left = false;
  /// Unless one of the obligations shows a fault, the verdict is `unknown` for this reason.
  std::optional<std::string> doubt;
  Residency residency;
};

struct RoundRules {
  Cuts cuts = Cuts::none;
  bool use_templates = true;
  std::size_t most_conflicts = 0;
  std::function<void(const Cover&)> tally;
};

/// The plan of `setting` must have been decoded with `find_protocols`.
[[nodiscard]] LaunchEffects run_in_rounds(const Setting& setting, const RoundRules& rules);

}  // namespace kerneq::exec
