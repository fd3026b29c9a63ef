// The CPU back end. A thread takes a block of lanes of a few instances through the whole tape, so their slots stay in
// that core's cache.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "base/budget.h"
#include "eval/path.h"
#include "kerneq/evaluator.h"

namespace kerneq::eval {

/// Those that this processor can run, from the portable one up to the fastest.
[[nodiscard]] std::span<const Path> available_paths();

/// `lanes` and `budget` must outlive it.
[[nodiscard]] std::unique_ptr<Evaluator> open_cpu(const Lanes& lanes, const Buffers& buffers, const Path& path,
                                                  const Budget& budget);

/// All the rows of one tape, with no buffers.
[[nodiscard]] std::vector<std::uint32_t> run_on_cpu(const Tape& tape, const Lanes& lanes, const Instances& instances,
                                                    const Path& path, const Budget& budget);

}  // namespace kerneq::eval
