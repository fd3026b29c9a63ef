// Looks for witnesses: at small points, at boundaries, and near Z3's models. Finding none proves nothing.
#pragma once

#include <cstdint>
#include <optional>

#include "base/budget.h"
#include "decide/smt/solver.h"
#include "decide/witness/witness.h"

namespace kerneq::witness {

/// What searches have asked of the modular evaluator.
struct Screening {
  std::uint64_t modular_multiplications = 0;
};

struct Effort {
  std::uint64_t seed = 0;
  /// About the most small multiplications to spend; a few dense points are tried whatever they cost.
  std::uint64_t work = 10'000'000;
  /// Whether to make the witness as visible, small and plain as it can be. Leave it out where only existence matters.
  bool shrink = true;
  Backend backend = Backend::cpu;
  /// Null, or where to add up the evaluator's work.
  Screening* screening = nullptr;
};

/// Prefers an input at which both sides are finite, and differ by enough to be seen in f32: see `visibility`.
[[nodiscard]] std::optional<Separation> separate(const term::Store& store, reduce::CellPair pair, const Demand& demand,
                                                 const Effort& effort, const Budget& budget);

[[nodiscard]] std::optional<Satisfaction> satisfy(const term::Store& store, term::TermId condition,
                                                  const Effort& effort, const Budget& budget);

/// Tries the inputs around `model`, the solver's answer to its last question, and then asks it for other models.
/// That question need not be about this pair: a model of "the divisor is 0" probes the pair there.
[[nodiscard]] std::optional<Separation> separate_near(const term::Store& store, reduce::CellPair pair,
                                                      const Demand& demand, const smt::Model& model,
                                                      smt::Solver& solver, const Effort& effort, const Budget& budget);

[[nodiscard]] std::optional<Satisfaction> satisfy_near(const term::Store& store, term::TermId condition,
                                                       const smt::Model& model, smt::Solver& solver,
                                                       const Effort& effort, const Budget& budget);

}  // namespace kerneq::witness
