// The steps from a module's entry to a kernel, in the order that `link` takes them.
#pragma once

#include <cstdint>
#include <vector>

#include "ptx/module.h"

namespace kerneq::ptx {

/// The entry's code with its calls inlined. Its labels are positions, and it ends in `exit`.
[[nodiscard]] Kernel inline_calls(const Module& module, const Function& entry, const Budget& budget);

/// Makes a register of 128 bits a vector of two, in the moves, loads, stores and queries that use it.
void split_wide_registers(Kernel& kernel);

/// Passes arguments and results in registers where each is stored and loaded whole.
void forward_parameters(Kernel& kernel, const Budget& budget);

/// Drops unreachable code, and lays out the rest as `Kernel::code` promises.
void order_blocks(Kernel& kernel, const Budget& budget);

/// Takes the moves from around the calls that remain.
void shorten_call_operands(Kernel& kernel, const Budget& budget);

/// Drops arithmetic whose results nothing needs.
void remove_dead_code(Kernel& kernel, const Budget& budget);

/// Makes each local array that the compiler put into a function's frame a variable of its own.
void cut_frames(Kernel& kernel);

/// Drops the registers and variables that nothing refers to.
void remove_unused_names(Kernel& kernel);

/// Needs `Kernel::liveness`.
void allocate_slots(Kernel& kernel, const Budget& budget);

}  // namespace kerneq::ptx
