// Finds from the guards how many turns of a loop do what the one that was run did.
//
// For `for (i = 0; i < 64 * ctaid; i += 64)`, run in CTA 9 from i = 128, the guard of the back edge is
// 64 * turn - 64 * ctaid' <= 383, where ctaid' is the axis's drift. So there are 6 + ctaid' such turns.
#pragma once

#include <optional>
#include <vector>

#include "exec/grid/drift.h"

namespace kerneq::exec {

/// A number of turns: its value in the CTA that is being run, and its drift.
struct TurnCount {
  std::int64_t here = 1;
  Drift drift = Drift::none;
};

/// How the drifts that exist now depend on one `atom::Turn`.
class TurnGuards {
 public:
  TurnGuards(Drifts& drifts, Drift turn);

  [[nodiscard]] bool moves(Drift drift) const { return motion(drift) != Motion::none; }
  /// Whether each guard is linear in the turn, so that it holds between any two turns in which it holds.
  [[nodiscard]] bool are_linear() const { return are_linear_; }

  /// The turns, from the one that was run, that pass every guard in the CTA `id`. None if there are over `most`.
  [[nodiscard]] std::optional<TurnCount> count(const Dim3& id, std::int64_t most);
  /// Only CTAs that have from `least` to `most` turns, all of which pass the linear guards, are instances.
  void confine(const TurnCount& count, std::int64_t least, std::int64_t most);

 private:
  enum class Motion : std::uint8_t { none, linear, other };
  /// The guard `slope * turn + rest` in `bounds`.
  struct Line {
    std::int64_t slope = 0;
    Drift rest = Drift::none;
    Drifts::Interval bounds;
  };

  [[nodiscard]] Motion motion(Drift drift) const {
    return drift < turn_ ? Motion::none
                         : motions_.at(static_cast<std::size_t>(drift) - static_cast<std::size_t>(turn_));
  }
  [[nodiscard]] std::int64_t first_to_fail(const Dim3& id, std::int64_t count) const;

  Drifts& drifts_;
  Drift turn_;
  std::vector<Motion> motions_;  ///< of the drifts from the turn on
  std::vector<Line> lines_;
  bool are_linear_ = true;
};

}  // namespace kerneq::exec
