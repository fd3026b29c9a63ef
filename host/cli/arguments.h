// The command line. CLI11 is used in arguments.cpp alone.
#pragma once

#include <filesystem>
#include <variant>

#include "kerneq/bound.h"

namespace kerneq::cli {

inline constexpr int kExitBadInput = 2;

struct Request {
  std::filesystem::path file;
  Shape overrides;
  Options options;
  bool json = false;
  std::optional<BoundOptions> bound;  ///< for `kerneq bound`
  bool needs_python = false;
  bool needs_python_side = false;
  std::filesystem::path witness_file;
};

/// What to check; or the exit code, once help, the version or a usage error has been printed.
[[nodiscard]] std::variant<Request, int> parse_arguments(int argc, const char* const* argv);

}  // namespace kerneq::cli
