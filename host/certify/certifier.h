// The only maker of `Equivalent`: it tries to refute a claim, by means that share no code with those that made it.
//
// It samples, within a budget of work. So it catches faults of the checker, and is no proof: see docs/certifier.md.
#pragma once

#include <string>
#include <vector>

#include "decide/decide.h"
#include "reduce/pairing.h"

namespace kerneq::certify {

/// That two safe programs agree in every class.
struct Claim {
  const decide::Proof& proof;
  const reduce::Pairing& pairing;
  const exec::Program& reference;
  const exec::Program& candidate;
};

class Certifier {
 public:
  /// Adds what it checked to `steps`.
  [[nodiscard]] static Verdict certify(const Claim& claim, const Options& options, const Budget& budget,
                                       std::vector<std::string>& steps);
};

}  // namespace kerneq::certify
