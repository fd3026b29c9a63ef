// The precise `expf` of libdevice, as nvcc and Triton inline it.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/link/dataflow.h"

namespace kerneq::ptx {

/// Code that calls `__nv_expf` in place of the instruction at `position`, or none if that is not where one ends.
[[nodiscard]] std::vector<Instruction> rewrite_expf(Kernel& kernel, const Dataflow& dataflow, std::uint32_t position);

}  // namespace kerneq::ptx
