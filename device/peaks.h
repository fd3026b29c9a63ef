// What the GPU can do at best, for the benchmark to hold the evaluator against. Each call needs a GPU, and waits for
// it.
#pragma once

#include <cstdint>

#include "kerneq/lanes.h"

namespace kerneq::device {

/// Does modular multiply-adds on registers alone, and returns how many.
std::uint64_t multiply_at_peak(const eval::Lanes& lanes);

/// Copies within the device's memory, and returns the bytes read and written.
std::uint64_t copy_at_peak();

}  // namespace kerneq::device
