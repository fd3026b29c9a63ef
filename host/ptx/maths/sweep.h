// Drops what is left of inlined functions once nothing needs their results: branches and loops too.
#pragma once

#include "base/budget.h"
#include "ptx/kernel.h"

namespace kerneq::ptx::maths {

/// Clears `is_harmless` in the instructions that stay. The blocks must be ordered, and stay so.
void sweep(Kernel& kernel, const Budget& budget);

}  // namespace kerneq::ptx::maths
