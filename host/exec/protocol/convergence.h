// What `Options::assume_converged_warps` assumes: threads of a warp that are at one instruction run it together, and
// threads that a branch parted meet again as early as they can.
#pragma once

#include "exec/instructions/table.h"

namespace kerneq::exec {

/// Which of the lanes that could be at an `activemask` together it finds. The ISA allows any that include its own.
enum class ActiveLanes : std::uint8_t { together, alone, even_and_odd };

void decode_active_mask(Decoder& d, ActiveLanes lanes);
[[nodiscard]] Overlay with_active_lanes(Overlay overlay, ActiveLanes lanes);

/// Adds, before each access and each branch, a `__syncwarp` of the threads that are there.
[[nodiscard]] Overlay with_converged_warps(Overlay overlay);

}  // namespace kerneq::exec
