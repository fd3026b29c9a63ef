// Tries many points, or many pairs, for the price of a few exact evaluations.
//
// Rational terms run on a tape, with a lane for each point and prime, and FLINT reconstructs their values. Any others
// run in doubles with bounds on their errors, which can follow a branch. Neither makes a witness: see witness.h.
#pragma once

#include <cstddef>
#include <vector>

#include "decide/witness/scatter.h"
#include "decide/witness/search.h"
#include "eval/approximate.h"

namespace kerneq::witness {

using Slack = eval::Approximator::Slack;

class Screen {
 public:
  /// `cone` has the roots of the point's evaluator.
  Screen(Point& point, const term::RolledCone& cone, const Demand& demand, const Effort& effort, const Budget& budget);

  [[nodiscard]] bool is_rational() const { return is_rational_; }
  /// Of up to `most` `Candidates` from `first` on, those at which the pair seems to differ, the plainest first.
  [[nodiscard]] std::vector<std::size_t> promising(reduce::CellPair pair, std::size_t first, std::size_t most);
  void go_to(std::size_t candidate);

 private:
  /// Candidates, each after a rank, of which less is better.
  using Ranked = std::vector<std::pair<double, std::size_t>>;

  [[nodiscard]] Ranked by_residues(reduce::CellPair pair, std::size_t first, std::size_t count);
  [[nodiscard]] Ranked by_doubles(reduce::CellPair pair, std::size_t first, std::size_t count);

  Point& point_;
  const term::RolledCone& cone_;
  Effort effort_;
  const Budget& budget_;
  bool is_rational_;
  Candidates candidates_;
  eval::Approximator approximator_;
};

/// The two sides of each pair in turn.
[[nodiscard]] std::vector<term::TermId> sides_of(std::span<const reduce::CellPair> pairs);

/// Whether two values of that sort are finite and certainly differ.
[[nodiscard]] bool are_apart(term::Sort sort, eval::Approximation x, eval::Approximation y);

/// How many dense points to try on pairs of which some, or none, have been seen to differ.
[[nodiscard]] constexpr std::size_t dense_points(bool some_differ) {
  return Candidates::kDense / (some_differ ? 1 : 2);
}

/// Which of the pairs certainly differ on some input that the tensors allow, wherever within its slack each literal is.
/// All share a few dense points. `turns` is for a store with loops: see `term::RolledCone`.
[[nodiscard]] std::vector<bool> certainly_apart(const term::Store& store, std::span<const reduce::CellPair> pairs,
                                                std::span<const std::int64_t> turns, const Slack& slack,
                                                std::uint64_t seed, const Budget& budget);

}  // namespace kerneq::witness
