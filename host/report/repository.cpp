#include "report/repository.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

namespace kerneq::report {
namespace {

using std::filesystem::path;

/// In a worktree or a submodule, `.git` is a file.
std::optional<path> git_root(const path& start) {
  if (std::error_code ignored; exists(start / ".git", ignored)) return start;
  return start.has_relative_path() ? git_root(start.parent_path()) : std::nullopt;
}

bool is_under(const path& file, const path& folder) { return std::ranges::mismatch(folder, file).in1 == folder.end(); }

}  // namespace

std::string percent_encoded(std::string_view text) {
  std::string encoded;
  for (const char c : text) {
    const bool is_plain = absl::ascii_isalnum(c) || std::string_view("-._~/").find(c) != std::string_view::npos;
    encoded += is_plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return encoded;
}

Repository::Repository(const path& file) {
  const path here = std::filesystem::current_path();
  std::optional<path> root = git_root(here);
  if (!root || !is_under(file, *root)) root = git_root(file);
  is_git_ = root.has_value();
  root_ = root.value_or(here);
}

bool Repository::can_show(const path& file) const {
  const auto is_installed = [](const path& part) { return part == "site-packages" || part == "dist-packages"; };
  return (!is_git_ || is_under(file, root_)) && std::ranges::none_of(relative(file).value_or(file), is_installed);
}

std::optional<path> Repository::relative(const path& file) const {
  return is_under(file, root_) ? std::optional(file.lexically_relative(root_)) : std::nullopt;
}

}  // namespace kerneq::report
