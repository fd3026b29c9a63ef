// The one command line of kerneq. `subcommands.cpp` declares all of it, also what the Python package carries out.
#pragma once

#include <filesystem>
#include <string>
#include <variant>

#include "kerneq/bound.h"
#include "kerneq/run.h"

namespace kerneq::cli {

inline constexpr int kExitBadInput = 2;

struct Request {
  /// The subcommand and all that was given, as a JSON object. Its strings are percent-encoded, since a path need not be
  /// UTF-8.
  std::string for_python;
  bool runs_in_python = false;  ///< true of every subcommand but `check`, `bound` and `run`

  // What this program needs for those.
  bool needs_python = false;       ///< for one of the options
  bool needs_python_side = false;  ///< the same
  std::filesystem::path file;
  Shape overrides;
  Options options;
  std::optional<BoundOptions> bound;       ///< for `kerneq bound`
  std::optional<Application> application;  ///< for `kerneq run`
  bool json = false;
  std::filesystem::path witness_file;
  std::filesystem::path sarif_file;
};

/// What to do; or the exit code, once help, the version or a usage error has been printed.
[[nodiscard]] std::variant<Request, int> parse_arguments(int argc, const char* const* argv);

}  // namespace kerneq::cli
