// A check that the kerneq program makes for another process.
//
// To fork an interpreter that has loaded PyTorch takes several times as long as a small check, and longer the more it
// holds. To start the program takes the same short time for any caller.
#pragma once

#include <filesystem>
#include <optional>

#include "kerneq/bound.h"

namespace kerneq {

struct Job {
  Spec spec;
  std::optional<BoundOptions> bound;
  Options options;
  double seconds_used = 0;  ///< of the timeout, before this job
};

/// As `check` and `bound`, but an error inside kerneq gives `unknown`. `program` must be of this very build;
/// with none, this process is forked.
[[nodiscard]] Report check_by(const std::filesystem::path& program, const Job& job);
[[nodiscard]] Bounds bound_by(const std::filesystem::path& program, const Job& job);

/// For the start of the program's `main`. It returns only if the program was not started for a job.
void do_any_job(int argc, char** argv);

}  // namespace kerneq
