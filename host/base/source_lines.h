// Reads one line of a user's source, for a report. A file that is missing is no error.
#pragma once

#include <absl/strings/ascii.h>
#include <absl/strings/str_split.h>

#include "base/files.h"

namespace kerneq {

/// The text of a line, without the space around it; empty if the file cannot be read.
[[nodiscard]] inline std::string line_of(const std::filesystem::path& file, int number) try {
  constexpr std::uint64_t kLargestSource = std::uint64_t{1} << 26;
  const std::string text = read_file(file, kLargestSource);
  for (const auto line : absl::StrSplit(text, '\n')) {
    if (--number == 0) return std::string(absl::StripAsciiWhitespace(line));
  }
  return "";
} catch (const InputError&) {
  return "";
}

}  // namespace kerneq
