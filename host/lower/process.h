// Runs another program within a check's budget.
//
// The program leads a process group of its own, so that what it starts ends with it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/budget.h"

namespace kerneq::lower {

struct Command {
  std::vector<std::string> arguments;  ///< the first is the program's path; no shell reads them
  std::filesystem::path folder;        ///< where it runs
  std::filesystem::path scratch;       ///< its TMPDIR
  bool speaks_english = false;         ///< for a program whose messages are read
};

struct Outcome {
  bool succeeded = false;
  std::string output;  ///< standard output and standard error, as they came
};

/// Counts the group's memory against the budget. However this returns or throws, the group has ended.
[[nodiscard]] Outcome run(const Command& command, const Budget& budget);

/// A new, private folder that is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace kerneq::lower
