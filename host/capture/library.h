// A source with host functions, built once: its kernels as PTX, and its host code as a shared library.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>

#include "base/budget.h"
#include "lower/lower.h"
#include "ptx/module.h"

namespace kerneq::capture {

struct Library {
  ptx::Module module;
  std::shared_ptr<const lower::Ptx> ptx;
  std::map<std::string, std::string> symbols;  ///< by `Launch::function`
};

/// `calls` name functions, and agree in their source and how it is compiled. Throws `InputError`.
[[nodiscard]] Library build_library(std::span<const Launch* const> calls, const Options& options, const Budget& budget);

}  // namespace kerneq::capture
