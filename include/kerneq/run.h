// Checks a whole CUDA program: builds it, runs its `main` with no GPU, and checks the launches that it makes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "kerneq/check.h"

namespace kerneq {

struct Application {
  /// CUDA, C++ and C sources. One may be a `compile_commands.json`, or its folder: that gives the others their flags,
  /// or names the sources if there are no others.
  std::vector<std::filesystem::path> sources;
  std::vector<std::string> arguments;  ///< of `main`, after the program's name
  /// Those of another run, whose results are the reference. With none, only safety is checked.
  std::optional<std::vector<std::string>> against;
  std::string arch;                ///< by default the device's, or the one in the flags, or sm_80
  std::string device;              ///< as `Launch::device`
  std::vector<std::string> flags;  ///< for nvcc, which runs in the working folder
  std::filesystem::path save;      ///< where to write a check file for what was seen, if anywhere
};

struct RunReport {
  /// What the report speaks of: the launches that fail, or else each distinct one. It is for `to_text` and its like.
  Spec spec;
  Report report;
};

/// The program runs with the caller's rights. Throws `InputError` if it cannot be built, or if CUDA would refuse it.
[[nodiscard]] RunReport run(const Application& application, const Options& options = {});

}  // namespace kerneq
