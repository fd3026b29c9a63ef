// The CPU back end. Each thread takes a block of lanes through the whole tape, so its slots stay in that core's cache.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "base/budget.h"
#include "kerneq/tape.h"

namespace kerneq::eval {

/// The interpreter, compiled for one instruction set.
struct Path {
  std::string_view name;
  std::uint32_t width;  ///< lanes at a time, and the distance between slots
  void (*run)(const Frame& frame, const Instruction* first, const Instruction* last);
};

/// Those that this processor can run, from the portable one up to the fastest.
[[nodiscard]] std::span<const Path> available_paths();

/// Returns the outputs in Montgomery form: by instance, then output, then prime.
[[nodiscard]] std::vector<std::uint32_t> run_on_cpu(const Tape& tape, const Lanes& lanes, const Path& path,
                                                    const Budget& budget);

}  // namespace kerneq::eval
