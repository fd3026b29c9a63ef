// Two tests against one power of two, which compilers join: `a < 64 && b < 64` becomes `((a | b) & -64) == 0`.
//
// The `or` of two indices is linear in neither, so with it no two CTAs would be alike.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/link/dataflow.h"

namespace kerneq::ptx {

/// The two tests in place of the instruction at `position`, or nothing if that is not their joined form.
[[nodiscard]] std::vector<Instruction> rewrite_joined_bounds(Kernel& kernel, const Dataflow& dataflow,
                                                             std::uint32_t position);

}  // namespace kerneq::ptx
