// Gives a value to every register at every place in a kernel.
//
// Inside a loop, what the loop changes is unknown at the top of each round. After a loop of one block that only
// computes, its results are known again: by running it if it is short, and otherwise as a function of the whole loop.
#pragma once

#include <vector>

#include "ptx/link/dataflow.h"
#include "ptx/link/liveness.h"
#include "ptx/maths/values.h"

namespace kerneq::ptx::maths {

/// A register holds a value just after the instruction at `position`, or just before it if it begins a block.
struct Site {
  Value value;
  RegisterId reg{};
  std::uint32_t position = 0;
  bool is_before = false;
};

/// A thread that goes from the end of block `fork` to block `join` arrives with this value in the register.
struct Merge {
  Value value;
  RegisterId reg{};
  std::uint32_t fork = 0;
  std::uint32_t join = 0;
};

/// A loop that fills local memory.
struct Scratch {
  Value memory;               ///< before the loop
  std::vector<Value> inputs;  ///< what its registers hold then
};

struct Numbering {
  std::vector<Site> sites;  ///< in the order of their positions
  std::vector<Merge> merges;
  std::vector<Scratch> scratches;
  std::vector<Sources> sources;  ///< for each position, as in `Meaning`
  /// For the position of a load, a store or a loop's back edge, a value that stands for its having run.
  absl::flat_hash_map<std::uint32_t, Value> effects;
  Value first_memory;
  /// What registers hold that some path reads before it writes them.
  std::vector<Value> unset;
};

/// Finds nothing in a kernel that jumps into the middle of a loop. The blocks must have been ordered.
[[nodiscard]] Numbering number_values(const Kernel& kernel, const Dataflow& dataflow, const Liveness& liveness,
                                      Values& values, const Budget& budget);

}  // namespace kerneq::ptx::maths
