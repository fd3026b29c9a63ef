// Lays out a report for a terminal: a headline, and sections of labelled rows.
//
// All text passes through here, so that nothing from a user's files can reach the terminal as a command.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "kerneq/error.h"

namespace kerneq::report {

enum class Tone : std::uint8_t { good, bad, doubtful };

class Page {
 public:
  /// Source files with relative names are looked for in `folder` too.
  Page(std::filesystem::path folder, bool colour) : folder_(std::move(folder)), colour_(colour) {}

  void headline(std::string_view verdict, Tone tone, std::string_view summary);
  void section(std::string_view title);
  /// Wraps `text`, and leaves out the middle of a very long one.
  void row(std::string_view label, std::string_view text);
  void item(std::string_view text);
  /// Keeps the lines as they are.
  void verbatim(std::string_view text);
  /// A place, and the text of that line if the file can be read.
  void source_line(const Location& where, std::string_view relation = "at");

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  [[nodiscard]] std::string styled(std::string_view style, std::string_view text) const;
  void wrap(std::string_view text, std::size_t column, std::size_t indent);

  std::filesystem::path folder_;
  bool colour_;
  std::string text_;
};

/// Printable, and without its middle if it is longer than `length`.
[[nodiscard]] std::string shortened(std::string_view text, std::size_t length);

/// Relative to the working folder, if the file is under it.
[[nodiscard]] std::string short_path(const std::filesystem::path& file);

}  // namespace kerneq::report
