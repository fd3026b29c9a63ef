// Looks for an ordinary input on which the candidate fails on the machine and the reference does not, once the two
// are known to agree over the reals.
//
// It tries a few probes on a few cells, so finding nothing is no proof. What it finds has been run, on both sides.
#pragma once

#include <optional>

#include "check/replay.h"
#include "reduce/pairing.h"

namespace kerneq {

/// Adds a warning if the candidate looks risky and is too large to be tried.
[[nodiscard]] std::optional<Unstable> find_instability(const ReplayScene& scene, const reduce::Pairing& pairing,
                                                       std::vector<std::string>& warnings);

}  // namespace kerneq
