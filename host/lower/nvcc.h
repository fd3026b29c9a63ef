// Finds the CUDA compiler, and has it make PTX.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/budget.h"

namespace kerneq::lower {

inline constexpr std::uint64_t kMaxSourceBytes = std::uint64_t{1} << 28;

enum class Product : std::uint8_t {
  ptx,
  library,  ///< the PTX, and the host code as a shared library
  program,
};

/// One run of nvcc. All its paths are absolute.
struct Invocation {
  std::filesystem::path nvcc;
  std::filesystem::path source;
  std::filesystem::path folder;  ///< the check file's, which paths in flags are relative to
  std::vector<std::string> flags;
  Product product = Product::ptx;
  std::string generated;  ///< compiled after `source`, which may then be empty
};

struct Compiled {
  std::string ptx;
  std::string warnings;
  std::vector<std::string> inputs;  ///< the source and each header
  bool inputs_changed = false;      ///< while nvcc ran, so that `ptx` may be of either version
  std::string binary;               ///< the library or the program
};

/// The first `name` on PATH.
[[nodiscard]] std::optional<std::filesystem::path> find_on_path(const std::string& name);

/// KERNEQ_NVCC if it is set; otherwise the first on PATH, in CUDA_HOME, in CUDA_PATH or in /usr/local/cuda.
[[nodiscard]] std::optional<std::filesystem::path> find_nvcc();

/// The variable's value, or "" if it is not set.
[[nodiscard]] std::string environment(const char* name);

/// Runs nothing. Throws `InputError` if there is no nvcc.
[[nodiscard]] Invocation plan(const Launch& launch);

[[nodiscard]] Compiled compile(const Invocation& invocation, const Location& named_at, const Budget& budget);

}  // namespace kerneq::lower
