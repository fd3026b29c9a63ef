// What the GPU can do at best, for the benchmark to hold the evaluator against.
#pragma once

#include <cstdint>

#include "kerneq/lanes.h"

namespace kerneq::device {

/// Does modular multiply-adds on registers alone, waits for them, and returns how many. It needs a GPU.
std::uint64_t multiply_at_peak(const eval::Lanes& lanes);

}  // namespace kerneq::device
