// The entry point: checks a candidate against its reference.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "kerneq/report.h"
#include "kerneq/spec.h"

namespace kerneq {

enum class Backend : std::uint8_t { automatic, cpu, cuda };

struct Progress {
  std::string_view stage;
  std::uint64_t done = 0;
  std::uint64_t total = 0;  ///< 0 if it is not known
};

struct Options {
  Backend backend = Backend::automatic;
  unsigned threads = 0;                     ///< 0 for every core
  std::optional<double> timeout;            ///< seconds
  std::optional<std::uint64_t> max_memory;  ///< bytes; by default, most of what the machine has
  /// The most instructions that one CTA may issue in lockstep before its loop is taken to be endless.
  std::uint64_t max_steps = std::uint64_t{1} << 26;
  bool strict = false;  ///< accept only a proof as evidence for `equivalent`
  std::uint64_t seed = 0;
  std::filesystem::path cache;  ///< for compiled PTX; by default, the user's cache folder
  /// Take the threads of a warp to run each instruction together, which the PTX ISA does not promise.
  bool assume_converged_warps = false;
  /// Ask nothing of the candidate where the reference is NaN.
  bool where_defined = false;
  /// Take float arithmetic to be exact everywhere: no rounding counts, and no verdict is `unstable`.
  bool reals_only = false;
  /// List the steps of the verdict in `Report::steps`, and save each SMT query in this folder.
  std::optional<std::filesystem::path> explain;

  /// For `inequivalent`, also find where the candidate first parts from the reference.
  bool blame = false;
  /// Fill in `Report::sizes`, with the guards that these values meet.
  std::vector<std::int64_t> survey;

  // Shortcuts. Switching one off costs time and never changes a verdict.
  bool templates = true;
  bool classes = true;
  bool loops = true;  ///< summarise the turns of a loop that repeat each other
  bool tapes = true;  ///< evaluate a template's instances on one tape
  bool simd = true;
  /// Take each shortcut wherever it applies, even where it costs more than it saves, so that small checks test it.
  bool eager = false;

  /// Called from any of the check's threads, one call at a time.
  std::function<void(const Progress&)> on_progress;
  /// Once this is true, the check ends its child processes and throws `Cancelled`.
  const std::atomic<bool>* cancel = nullptr;
};

/// Throws `InputError` if the spec, a source or an option is wrong.
[[nodiscard]] Report check(const Spec& spec, const Options& options = {});

}  // namespace kerneq
