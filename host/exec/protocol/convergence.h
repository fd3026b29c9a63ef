// What `Options::assume_converged_warps` assumes: threads of a warp that are at one instruction run it together, and
// threads that a branch parted meet again as early as they can.
#pragma once

#include "exec/instructions/table.h"

namespace kerneq::exec {

/// Adds, before each access and each branch, a `__syncwarp` of the threads that are there.
[[nodiscard]] Overlay with_converged_warps(Overlay overlay);

}  // namespace kerneq::exec
