// Groups a tape's instructions on the device: by level, so that each level is one launch, and within a level by opcode,
// so that a warp which spans two instructions seldom diverges.
#pragma once

#include <cstdint>
#include <vector>

#include "kerneq/tape.h"
#include "resources.cuh"

namespace kerneq::device {

/// Reorders `instructions`, the device's copy of the tape's, and returns the size of each level.
std::vector<std::uint32_t> group_by_level(const eval::Tape& tape, DeviceArray<eval::Instruction>& instructions);

}  // namespace kerneq::device
