// Names files as a pull request does: from the root of their repository.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>

namespace kerneq::report {

/// As a path is written in a URI: every byte becomes %XX, but for letters, digits and "-._~/".
[[nodiscard]] std::string percent_encoded(std::string_view text);

/// Every path that is given must be absolute, and free of links.
class Repository {
 public:
  /// The Git repository that is being worked in if it holds `file`, and so not a submodule of it; or else the one that
  /// does hold `file`. With none, the working folder stands in.
  explicit Repository(const std::filesystem::path& file);

  /// Whether a pull request could show the file. An installed package is not the user's, wherever it lies.
  [[nodiscard]] bool can_show(const std::filesystem::path& file) const;
  /// None for a file that is outside.
  [[nodiscard]] std::optional<std::filesystem::path> relative(const std::filesystem::path& file) const;
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

 private:
  std::filesystem::path root_;
  bool is_git_ = false;
};

}  // namespace kerneq::report
