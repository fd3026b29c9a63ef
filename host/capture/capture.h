// Turns calls of host functions into launches: the functions are run, with no GPU, against a stand-in for CUDA.
//
// Copies and memsets become launches too, of kernels of our own, and allocations become scratch tensors.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "capture/library.h"
#include "exec/grid/rivals.h"

namespace kerneq::capture {

struct Call {
  const Launch* launch = nullptr;  ///< that names the function
  const Library* library = nullptr;
  std::size_t module = 0;  ///< the library's number among the check's modules
};

struct Step {
  /// Its `where` is the line of host code that asked for it.
  Launch launch;
  /// One of ours. With none, `launch.kernel` is the symbol of an entry of `module`.
  std::shared_ptr<const ptx::Kernel> kernel;
  std::size_t module = 0;
  exec::Queueing queueing;
  exec::IsAbsent is_absent;
};

struct Captured {
  std::vector<std::vector<Step>> steps;  ///< for each call
  /// For each module, the tensors of the variables that the host names, by their symbols.
  std::map<std::size_t, std::map<std::string, std::size_t>> variables;
  std::vector<std::string> assumptions;
};

/// The calls are those of one program, and share a process. Appends what they allocate to `tensors`. Throws
/// `InputError` for a request that CUDA refuses, and `Undecided` for one that is not modelled.
[[nodiscard]] Captured capture(std::span<const Call> calls, std::vector<Tensor>& tensors, const Options& options,
                               const Budget& budget);

}  // namespace kerneq::capture
