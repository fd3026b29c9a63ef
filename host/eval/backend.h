// Which back end evaluates a tape.
#pragma once

#include <cstdint>

#include "kerneq/check.h"

namespace kerneq::eval {

/// Throws `InputError` if `backend` is `cuda` and this build or this machine cannot run it.
void require(Backend backend);

/// Whether a GPU is worth using for a tape of so many modular multiplications in each lane.
[[nodiscard]] bool pays_for_gpu(std::uint64_t multiplications, std::uint64_t lanes);

/// `cpu` or `cuda`, for such a tape. Work that does not pay never touches the CUDA driver.
[[nodiscard]] Backend choose(Backend wanted, std::uint64_t multiplications, std::uint64_t lanes);

}  // namespace kerneq::eval
