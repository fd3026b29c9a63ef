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
  /// If so, `turns_may_interfere` must be false of a run, or else the launches be made again with nothing presumed.
  bool is_presumed = false;
};

/// `entry` is linked from `compile`'s. `earlier` are the tables before `call` on its side. Appends what the function
/// allocates to `tensors`.
[[nodiscard]] Launches launches_of(const Launch& call, const ptx::Kernel& entry, std::span<const Launch> earlier,
                                   bool may_presume, std::vector<Tensor>& tensors, const Budget& budget);

/// Whether a program has stopped early, or left anything that depends on a race or on uninitialised local memory.
[[nodiscard]] bool turns_may_interfere(const exec::Program& program);

}  // namespace kerneq::plain
