// A plain C++ function, which reads and writes its tensors itself and calls no CUDA, as launches.
//
// It is compiled as device code. One thread that ran it all would be right, and slow, so loops whose turns are
// independent become grids. The executor still looks for races in those, so no pass rests on the test of independence.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "capture/capture.h"
#include "exec/program.h"

namespace kerneq::plain {

struct Function {
  /// With none, the function is to be run as host code.
  std::optional<capture::Library> library;
  std::string entry;     ///< the symbol of its kernel there
  std::string obstacle;  ///< why it has none, though it calls no CUDA
};

/// Throws `InputError` if the arguments do not suit a plain function.
[[nodiscard]] Function compile(const Launch& call, std::span<const Tensor> tensors, const Options& options,
                               const Budget& budget);

struct Launches {
  std::vector<capture::Step> steps;
  /// If so, `reads_private_arrays_unset` must be false of the program, or else the launches be made again without them.
  bool has_private_arrays = false;
};

/// `entry` is linked from `compile`'s. `earlier` are the tables before `call` on its side. Appends what the function
/// allocates to `tensors`.
[[nodiscard]] Launches launches_of(const Launch& call, const ptx::Kernel& entry, std::span<const Launch> earlier,
                                   bool may_have_private_arrays, std::vector<Tensor>& tensors, const Budget& budget);

/// Whether anything that a program has left depends on a read of uninitialised local memory.
[[nodiscard]] bool reads_private_arrays_unset(const exec::Program& program);

}  // namespace kerneq::plain
