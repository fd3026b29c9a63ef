// Gets the kernel of every launch, compiling and parsing each distinct source once.
#pragma once

#include <string>
#include <vector>

#include "exec/program.h"

namespace kerneq {

/// The launches of one program, with those that its host functions make.
struct Schedule {
  std::vector<Launch> launches;
  std::vector<exec::Linked> kernels;
};

struct Kernels {
  std::vector<Tensor> tensors;  ///< the spec's, and then those that host functions allocate
  Schedule reference;
  Schedule candidate;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
};

[[nodiscard]] Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget);

}  // namespace kerneq
