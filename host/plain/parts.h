// Cuts a function into parts that run one after another, and chooses the loops of each whose turns can run side by
// side.
//
// A part has some of the function's effects, and computes again whatever they need. The turns of its parallel loops
// pass no register to each other, and touch no memory that another writes, so their order changes nothing.
#pragma once

#include <vector>

#include "plain/slices.h"

namespace kerneq::plain {

/// `y[i] += x`, which can be one atomic instruction.
struct Update {
  std::uint32_t load = 0;
  std::uint32_t sum = 0;
  std::uint32_t store = 0;
};

struct Part {
  Positions effects;
  Slice slice;
  std::vector<const Loop*> parallel;  ///< from the outermost
  std::vector<Update> atomics;
  /// Each turn gets local arrays of its own, which start uninitialised. That is right only if no turn reads them so.
  bool has_private_arrays = false;
  double work = 0;  ///< about how many instructions one thread runs
};

[[nodiscard]] std::vector<Part> parts_of(const Body& body, bool may_have_private_arrays);

}  // namespace kerneq::plain
