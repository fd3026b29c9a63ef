// Gets the kernel of every launch, compiling and parsing each distinct source once.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "check/launchable.h"
#include "exec/program.h"

namespace kerneq {

/// The launches of one program, with those that its host functions make.
struct Schedule {
  std::vector<Launch> launches;
  std::vector<exec::Linked> kernels;
  std::vector<std::optional<Resources>> resources;  ///< none for a copy or a memset
};

struct Kernels {
  std::vector<Tensor> tensors;  ///< the spec's, those that host functions allocate, and the unfilled constants
  Schedule reference;
  Schedule candidate;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
  std::optional<std::string> doubt;  ///< why the check cannot pass
  bool tracks_variables = false;     ///< whether the caller sees to what variables hold from one check to the next

  [[nodiscard]] const Schedule& of(Side side) const { return side == Side::reference ? reference : candidate; }
};

/// What stands in for `load_kernels` where the launches have been linked already, as a whole program's have.
struct Prepared {
  Schedule reference;
  Schedule candidate;
  /// Is shown the candidate each time that it has run to its end.
  std::function<void(const exec::Program&)> inspect;
};

/// Throws `InputError` for a launch that the device would refuse, too.
[[nodiscard]] Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget,
                                   const Prepared* prepared = nullptr);

}  // namespace kerneq
