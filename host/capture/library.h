// A source with host functions, built once: its kernels as PTX, and its host code as a shared library.
#pragma once

#include <map>
#include <span>
#include <string>

#include "base/budget.h"
#include "ptx/module.h"

namespace kerneq::capture {

struct Library {
  ptx::Module module;
  std::string binary;
  std::map<std::string, std::string> symbols;  ///< by `Launch::function`
  std::string warnings;
};

/// `calls` name functions, and agree in their source and how it is compiled. Throws `InputError`.
[[nodiscard]] Library build_library(std::span<const Launch* const> calls, const Options& options, const Budget& budget);

}  // namespace kerneq::capture
