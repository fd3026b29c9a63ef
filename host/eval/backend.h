// Which back end evaluates a tape.
#pragma once

#include <cstdint>

#include "kerneq/check.h"

namespace kerneq::eval {

/// Throws `InputError` if `backend` is `cuda` and this build or this machine cannot run it.
void require(Backend backend);

/// `cpu` or `cuda`, for work of so many modular multiplications. Small work never touches the CUDA driver.
[[nodiscard]] Backend choose(Backend wanted, std::uint64_t multiplications);

}  // namespace kerneq::eval
