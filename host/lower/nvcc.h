// Has nvcc make PTX, and host code if that is wanted.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "base/budget.h"
#include "lower/toolkit.h"

namespace kerneq::lower {

inline constexpr std::uint64_t kMaxSourceBytes = std::uint64_t{1} << 28;

enum class Product : std::uint8_t {
  ptx,
  library,  ///< the PTX, and the host code as a shared library
  program,
  text,  ///< what the preprocessor gives, in the place of PTX
};

/// One run of nvcc. All its paths are absolute.
struct Invocation {
  std::filesystem::path nvcc;
  std::filesystem::path source;
  std::filesystem::path folder;  ///< the check file's, which paths in flags are relative to
  std::vector<std::string> flags;
  Product product = Product::ptx;
  std::string generated;  ///< compiled after `source`, which may then be empty
  /// An installed package, whose headers the cache trusts as it does the system's.
  std::filesystem::path framework;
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

/// Runs nothing. Throws `InputError` if there is no nvcc.
[[nodiscard]] Invocation plan(const Launch& launch);

/// The Zig that stands in for g++, if there is none and the user has named no other host compiler.
[[nodiscard]] std::optional<std::filesystem::path> zig_for(const Invocation& invocation);

[[nodiscard]] Compiled compile(const Invocation& invocation, const Location& named_at, const Budget& budget);

}  // namespace kerneq::lower
