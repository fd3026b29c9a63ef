// The command line. CLI11 is used in arguments.cpp alone.
#pragma once

#include <filesystem>
#include <variant>

#include "kerneq/check.h"

namespace kerneq::cli {

inline constexpr int kExitBadInput = 2;

struct Request {
  std::filesystem::path file;
  Shape overrides;
  Options options;
  bool json = false;
  bool is_for_python = false;  ///< whether it has an option that only a side in Python can use
  std::filesystem::path witness_file;
};

/// What to check; or the exit code, once help, the version or a usage error has been printed.
[[nodiscard]] std::variant<Request, int> parse_arguments(int argc, const char* const* argv);

}  // namespace kerneq::cli
