#include "report/page.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <array>
#include <utility>
#include <vector>

#include "base/source_lines.h"
#include "base/words.h"

namespace kerneq::report {
namespace {

constexpr std::size_t kWidth = 100;
constexpr std::size_t kIndent = 14;
constexpr std::size_t kLongestRow = 8 * (kWidth - kIndent);

}  // namespace

std::string shortened(std::string_view text, std::size_t length) {
  if (text.size() <= length) return words::printable(text);
  const std::size_t tail = length / 4;
  return words::printable(text.substr(0, length - tail - 5)) + " ... " +
         words::printable(text.substr(text.size() - tail));
}

std::string short_path(const std::filesystem::path& file) {
  std::error_code error;
  const std::filesystem::path relative = file.lexically_proximate(std::filesystem::current_path(error));
  return file.is_absolute() && !relative.string().starts_with("..") ? relative : file;
}

std::string Page::styled(std::string_view style, std::string_view text) const {
  return colour_ ? fmt::format("\x1b[{}m{}\x1b[0m", style, words::printable(text)) : words::printable(text);
}

void Page::wrap(std::string_view text, std::size_t column, std::size_t indent) {
  const std::string safe = shortened(text, kLongestRow);
  bool first = true;
  for (const auto word : absl::StrSplit(safe, absl::ByAnyChar(" \n"))) {
    if (!std::exchange(first, false)) {
      const bool fits = column + 1 + word.size() <= kWidth;
      text_ += fits ? " " : "\n" + std::string(indent, ' ');
      column = fits ? column + 1 : indent;
    }
    text_.append(word.data(), word.size());
    column += word.size();
  }
  text_ += '\n';
}

void Page::headline(std::string_view verdict, Tone tone, std::string_view summary) {
  constexpr std::array kStyles{"1;32", "1;31", "1;33"};
  // Never wrapped, so that the first line is the whole verdict.
  text_ += styled(kStyles.at(static_cast<std::size_t>(tone)), verdict) + ": " + shortened(summary, kLongestRow) + '\n';
}

void Page::section(std::string_view title) { text_ += '\n' + styled("1", title) + '\n'; }

void Page::row(std::string_view label, std::string_view text) {
  const std::string margin = fmt::format("  {:{}} ", words::printable(label), kIndent - 3);
  text_ += margin;
  wrap(text, margin.size(), kIndent);
}

void Page::item(std::string_view text) {
  text_ += "  ";
  wrap(text, 2, 4);
}

void Page::verbatim(std::string_view text) {
  const std::vector<std::string> lines = absl::StrSplit(words::printable(text), '\n');
  constexpr std::size_t kMostLines = 10;
  for (std::size_t i = 0; i < std::min(lines.size(), kMostLines); ++i)
    text_ += lines[i].empty() ? "\n" : "  " + lines[i] + '\n';
  if (lines.size() > kMostLines)
    text_ += "  ... and " + std::to_string(lines.size() - kMostLines) + " more lines; --json has them all\n";
}

void Page::source_line(const Location& where, std::string_view relation) {
  if (where.file.empty()) return;
  std::string line = line_of(folder_ / where.file, where.line);
  if (line.empty()) line = line_of(where.file, where.line);
  const std::string margin(kIndent, ' ');
  text_ +=
      margin + styled("36", fmt::format("{} {}", relation, Location{short_path(where.file), where.line}.str())) + '\n';
  if (!line.empty()) text_ += margin + styled("2", "| " + shortened(line, kWidth + 20 - kIndent)) + '\n';
}

}  // namespace kerneq::report
