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

/// When a file or its name last changed, in seconds and nanoseconds.
using ChangeTime = std::pair<std::int64_t, std::int64_t>;
[[nodiscard]] ChangeTime change_time(const std::filesystem::path& file);

struct Compiled {
  std::string ptx;
  std::string warnings;
  std::vector<std::string> inputs;  ///< the source and each header
  std::string binary;               ///< the library or the program
  /// The folders that the preprocessor says it searches, or would if they existed.
  std::vector<std::string> search_path;
  ChangeTime started;  ///< a file that has changed since may have been read in either version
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
