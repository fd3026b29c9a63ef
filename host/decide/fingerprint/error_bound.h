// How many lanes an identity test needs, and the chance that it is wrong.
//
// Two different rational functions agree in a lane only if the prime divides every coefficient of their
// cross-multiplied difference (height), the point is a root of it (degree: Schwartz and Zippel), or two hashes that
// should be independent get the same argument (collisions). Hashes are taken to be random functions.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "base/budget.h"
#include "eval/program.h"

namespace kerneq::decide {

struct LanePlan {
  std::uint32_t lanes = eval::kBlock;
  /// At most -64. None for a program with exponentials, or one so large that no number of lanes gives a bound.
  std::optional<double> log2_error_bound;

  /// The bound holds if no more lanes than this are dropped.
  [[nodiscard]] std::uint32_t spare() const { return lanes / 4; }
};

/// A program whose roots take part in a test.
struct Tried {
  const eval::Tape* draft = nullptr;
  std::span<const eval::Value> roots;
  std::vector<std::int64_t> arguments;  ///< at least those of any instance
};

/// For `pairs` comparisons, each of two values like the roots. `merged` says that a program relies on an
/// earlier identity test between its hashes' arguments, which may belong to any roots.
[[nodiscard]] LanePlan plan_lanes(std::span<const Tried> programs, std::uint64_t pairs, bool merged,
                                  const Budget& budget);

}  // namespace kerneq::decide
