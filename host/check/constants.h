// Makes the `__constant__` variables that nothing fills into inputs.
//
// Host code that the check does not have will fill them, so they hold any values, and the same for both programs.
// Constant memory that is no fixed table is run as global memory, which kernels only read.
#pragma once

#include <span>

#include "check/kernels.h"

namespace kerneq {

/// PTX drops an initialiser that is all zeros. This puts it back where the source files show it.
void restore_zero_initialisers(ptx::Kernel& kernel, std::span<const std::string> files);

/// Appends the inputs to `kernels.tensors`. `sources` names the source of each module.
void bind_constants(Kernels& kernels, std::span<const std::string> sources);

}  // namespace kerneq
