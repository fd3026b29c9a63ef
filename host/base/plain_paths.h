// Paths that may be given to a program which, like nvcc, pastes them into shell commands and lists.
#pragma once

#include <absl/strings/ascii.h>

#include <algorithm>
#include <filesystem>
#include <string_view>

namespace kerneq {

/// Whether it has only letters, digits, `_-./+` and the characters of `also`.
[[nodiscard]] inline bool is_plain(std::string_view text, std::string_view also = {}) {
  const auto is_in = [](std::string_view set, char c) { return set.find(c) != std::string_view::npos; };
  return std::ranges::all_of(text,
                             [&](char c) { return absl::ascii_isalnum(c) || is_in("_-./+", c) || is_in(also, c); });
}

/// Where scratch folders go: the real path of TMPDIR if that is plain, and otherwise /tmp.
[[nodiscard]] inline std::filesystem::path scratch_root() {
  std::error_code error;
  const std::filesystem::path chosen = canonical(std::filesystem::temp_directory_path(error), error);
  return !error && is_plain(chosen.native()) ? chosen : "/tmp";
}

}  // namespace kerneq
