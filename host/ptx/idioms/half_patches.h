// The patches that cuda_fp16.h adds to `hexp`, `hlog` and their kin so that they round correctly.
//
// Each moves the result by one unit in its last place, most of them for a single input. They belong to rounding, so
// over the reals they are nothing; taken at their word, they would make `hexp` differ from `expf`.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/link/dataflow.h"

namespace kerneq::ptx {

/// A move in place of the instruction at `position`, or nothing if that is not such a patch.
[[nodiscard]] std::vector<Instruction> rewrite_half_patch(const Kernel& kernel, const Dataflow& dataflow,
                                                          std::uint32_t position);

}  // namespace kerneq::ptx
