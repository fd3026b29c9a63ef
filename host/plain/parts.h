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
  /// The loads and stores of each tensor of which a thread uses one element, again and again. A register can hold it.
  std::vector<Positions> accumulators;
  /// Whether only a run can show that the turns are independent: that none reads a local array, of which each now has
  /// its own, before writing it, and that stores whose addresses are not linear do not meet.
  bool is_presumed = false;
  double work = 0;  ///< about how many instructions one thread runs
};

[[nodiscard]] std::vector<Part> parts_of(const Body& body, bool may_presume);

}  // namespace kerneq::plain
