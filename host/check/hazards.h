// Searches some cells of a tensor for their worst errors, for hazards, and for an input that exceeds a tolerance.
#pragma once

#include "check/stamped.h"
#include "kerneq/bound.h"

namespace kerneq {

struct Hunt {
  const StampedPrograms& programs;
  const term::Store& store;
  /// Each with the number of its class.
  std::vector<std::pair<std::size_t, reduce::CellPair>> cells;
  bool has_reference = true;
};

/// Adds what it finds to `output` and `bounds`, which get one hazard of a kind for each side.
void hunt(const Hunt& where, const BoundOptions& wanted, std::uint64_t seed, const Budget& budget, OutputBounds& output,
          Bounds& bounds);

}  // namespace kerneq
