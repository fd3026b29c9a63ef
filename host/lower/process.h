// Runs another program within a check's budget.
//
// The program is the child of a `Guardian`, so all that it starts, in whatever group or session, ends with it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/budget.h"
#include "lower/guardian.h"

namespace kerneq::lower {

struct Command {
  std::vector<std::string> arguments;  ///< the first is the program's path; each reaches it as it is
  std::filesystem::path folder;        ///< where it runs
  std::filesystem::path scratch;       ///< its TMPDIR
  Variables variables;
};

struct Outcome {
  bool succeeded = false;
  std::string output;  ///< standard output and standard error, as they came
};

/// Counts the memory of the program and its descendants against the budget. However this ends, they have ended too.
[[nodiscard]] Outcome run(const Command& command, const Budget& budget);

/// A new, private folder with a plain path. It is removed with all that it holds, even if this process is killed.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Guardian guardian_;
};

}  // namespace kerneq::lower
