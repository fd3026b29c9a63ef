// Holds any work to a check's limits, by running it in a process that can be killed.
//
// A thread cannot be stopped inside Z3, FLINT, LLVM or the user's own code, but a process can, and its memory then goes
// back. Work should still poll its `Budget`: it gets a little longer than its limits, to end with a fuller report.
// Only the bytes that it returns, and the files that it writes outside TMPDIR, outlast it.
#pragma once

#include <unistd.h>

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>

#include "kerneq/check.h"

namespace kerneq {

/// Gets the options again, with an `on_progress` that reaches the caller's.
using Work = std::function<std::string(const Options&)>;

struct Start {
  double seconds_used = 0;               ///< of the timeout, before this work
  std::function<pid_t()> fork = ::fork;  ///< an interpreter has its own way
  /// If there is one, it is started in place of a fork, and must make the same work from `request`.
  std::filesystem::path program;
  std::string request;
};

/// Gives what `work` returns. However it ends, all that it started has ended too, and its TMPDIR is removed.
///
/// Throws `LimitReached`, `Cancelled`, `Undecided` if the process crashes, and what `work` or `on_progress` throws. The
/// latter is called on the calling thread, and again every few milliseconds. Work that `is_held` is just called,
/// unless it comes with a request.
[[nodiscard]] std::string run_apart(const Work& work, const Options& options, const Start& how = {});

/// For such a program, with the arguments of its `main`. The request is none if it was started in any other way.
[[nodiscard]] std::optional<std::string> request_of(int argc, char** argv);
[[noreturn]] void serve_request(char** argv, const Work& work, const Options& options, double seconds_used);

/// What a process that is apart knows of the whole of its work, which may be several checks.
struct Apart {
  std::uint64_t inherited_bytes = 0;
  std::optional<double> timeout;
  std::chrono::steady_clock::time_point deadline;
  std::uint64_t max_bytes = 0;
};

/// None in any other process.
[[nodiscard]] const std::optional<Apart>& apart();

/// Whether this process is apart already, under limits as tight as these. A swept function's check may have tighter.
[[nodiscard]] bool is_held(const Options& options, double seconds_used);

/// The reasons for `unknown`.
[[nodiscard]] std::string time_limit_reached(double seconds);
[[nodiscard]] std::string memory_limit_reached(std::uint64_t bytes);

}  // namespace kerneq
