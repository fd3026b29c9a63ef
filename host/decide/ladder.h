// The ladder for one pair of terms, from its fingerprints on. Each rung has a count of steps, and none looks at a
// clock.
#pragma once

#include <string>
#include <variant>

#include "decide/literals/readings.h"
#include "decide/workbench.h"

namespace kerneq::decide {

/// Wherever both sides are defined.
struct Agrees {};
struct Unsettled {
  std::string reason;
};
/// `Readings` are more of them, under which the pair agrees. Every other class must then be decided under those too.
using Outcome = std::variant<Agrees, witness::Separation, literals::Readings, Unsettled>;

/// The prover's steps for a whole check, where an identity test would do.
inline constexpr std::uint64_t kOptionalSteps = 5'000'000;

class Ladder {
 public:
  /// `optional_steps` is this ladder's part of `kOptionalSteps`. `open` says that an earlier one left a class
  /// unsettled.
  Ladder(Workbench& bench, std::uint64_t optional_steps, bool open = false)
      : bench_(bench), optional_steps_(optional_steps), unsettled_(open ? 1 : 0) {}

  /// For a pair whose fingerprints agree: a proof, or else reliance on that test. False if neither will do.
  [[nodiscard]] bool confirm(reduce::CellPair pair, std::optional<double> log2_error_bound);

  /// For a pair whose fingerprints do not agree, `as_read`.
  [[nodiscard]] Outcome settle(reduce::CellPair pair, reduce::CellPair as_read, const literals::Readings& readings);

  [[nodiscard]] bool proves_quickly(reduce::CellPair pair);
  /// More readings, under which the pair agrees. `apart` is null, or an input at which it differs without them.
  [[nodiscard]] std::optional<literals::Readings> reread(reduce::CellPair pair, const literals::Readings& readings,
                                                         const Inputs* apart = nullptr);

 private:
  enum class Rung : std::uint8_t { none, cases, values, long_proof, solver };

  bool proves_by_cases(reduce::CellPair pair);
  bool agrees_at_each_value(reduce::CellPair pair);
  bool proves_at_length(reduce::CellPair pair);
  Outcome climb_on(reduce::CellPair pair, reduce::CellPair as_read, const witness::Demand& demand,
                   const literals::Readings& readings);
  [[nodiscard]] smt::Limits solver_limits() const;

  Workbench& bench_;
  std::uint64_t optional_steps_;
  unsigned optional_queries_ = 64;
  /// What settled the last hard class goes first for the next, since neighbours are alike.
  Rung favourite_ = Rung::none;
  unsigned unsettled_;
};

}  // namespace kerneq::decide
