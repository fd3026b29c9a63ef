// A private folder for the files that other programs are given.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/process.h"

namespace kerneq::capture {

class Workspace {
 public:
  explicit Workspace(const Budget& budget) : budget_(budget) {}

  /// Writes a file that may be executed, and gives its path.
  [[nodiscard]] std::string add(const std::string& name, std::string_view bytes) const;
  [[nodiscard]] lower::Outcome run(std::vector<std::string> arguments, const std::filesystem::path& folder) const;
  /// What g++ or one of the binary utilities prints. Throws `InputError` if it is missing or fails.
  [[nodiscard]] std::string ask(const std::string& tool, std::vector<std::string> arguments) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_.path(); }

 private:
  const Budget& budget_;
  lower::ScratchFolder folder_;
};

}  // namespace kerneq::capture
