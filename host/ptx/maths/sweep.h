// Drops what is left of inlined functions once nothing needs their results: branches and loops too.
#pragma once

#include <string_view>

#include "base/budget.h"
#include "ptx/kernel.h"

namespace kerneq::ptx::maths {

/// A modifier for the library's calls, and its own loads, local stores and back edges, which neither fault nor go on
/// for ever. Such a store has one more operand, the array that it writes.
inline constexpr std::string_view kHarmless = "kerneq::harmless";

/// Takes `kHarmless` off the instructions that stay. The blocks must be ordered, and stay so.
void sweep(Kernel& kernel, const Budget& budget);

}  // namespace kerneq::ptx::maths
