// Gives nvcc only names that kerneq has chosen.
//
// nvcc pastes its arguments into shell commands, and splits them at commas. So a path that is not plain is replaced by
// a link in a scratch folder, and other text is put in a file that the host compiler reads for itself:
//
//     -I/home/me/$(date)    becomes    -I/tmp/kerneq-1f/alias-0001
//     -DPRICE="$5"          becomes    -Xcompiler @/tmp/kerneq-1f/alias-0002
//
// nvcc also pastes the path of a source with all links resolved, so there the alias is a file that includes it.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "kerneq/error.h"

namespace kerneq::lower {

class Aliases {
 public:
  /// `scratch` has a plain path, and nvcc runs in `folder`. Whatever is refused is an `InputError` at `named_at`.
  Aliases(std::filesystem::path scratch, std::filesystem::path folder, Location named_at);

  /// For a folder, or for a file that may look for others beside it.
  [[nodiscard]] std::string of_path(const std::filesystem::path& path);
  /// For a file of code.
  [[nodiscard]] std::string of_source(const std::filesystem::path& file);
  /// For arguments of the host compiler.
  [[nodiscard]] std::string of_arguments(const std::vector<std::string>& arguments);
  /// A line of code that includes the file.
  [[nodiscard]] std::string include(const std::filesystem::path& file);

  /// Puts the real paths back into a message or a path.
  [[nodiscard]] std::string restored(std::string_view text) const;
  /// The same where paths are string literals.
  [[nodiscard]] std::string restored_in_ptx(std::string_view ptx) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] const Location& named_at() const { return named_at_; }

 private:
  std::string next_name();
  std::string link_to(const std::filesystem::path& path);

  std::filesystem::path scratch_;
  std::filesystem::path folder_;
  Location named_at_;
  int count_ = 0;
  std::vector<std::pair<std::string, std::string>> real_paths_;
};

}  // namespace kerneq::lower
