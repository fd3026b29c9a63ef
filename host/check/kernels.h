// Gets the kernel of every launch, compiling and parsing each distinct source once.
#pragma once

#include <string>
#include <vector>

#include "exec/program.h"

namespace kerneq {

struct Kernels {
  std::vector<exec::Linked> reference;
  std::vector<exec::Linked> candidate;
  std::vector<std::string> warnings;
  std::vector<std::string> assumptions;
};

[[nodiscard]] Kernels load_kernels(const Spec& spec, const Options& options, const Budget& budget);

}  // namespace kerneq
