#include "cli/values.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <cmath>

#include "base/sizes.h"
#include "lower/flags.h"

namespace kerneq::cli {
namespace {

std::pair<std::string, std::string> split_at_equals(const std::string& text) {
  std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
  absl::StripAsciiWhitespace(&parts.first);
  absl::StripAsciiWhitespace(&parts.second);
  return parts;
}

}  // namespace

std::uint64_t ReadInteger::operator()(const std::string& text) const {
  std::uint64_t number = 0;
  if (!absl::SimpleAtoi(text, &number) || number < least || number > most)
    throw BadValue(fmt::format("an integer from {} to {}", least, most));
  return number;
}

std::string read_text(const std::string& text) { return text; }

std::vector<std::string> read_words(const std::string& text) { return lower::split_quoted(text, " \t\n"); }

std::string read_path(const std::string& text) {
  if (text.empty()) throw BadValue("a path");
  return text;
}

double read_seconds(const std::string& text) {
  double seconds = 0;
  if (!absl::SimpleAtod(text, &seconds) || !std::isfinite(seconds) || seconds <= 0)
    throw BadValue("a positive number of seconds");
  return seconds;
}

double read_tolerance(const std::string& text) {
  double number = 0;
  if (!absl::SimpleAtod(text, &number) || !std::isfinite(number) || number < 0)
    throw BadValue("a number that is not negative");
  return number;
}

std::uint64_t read_size(const std::string& text) {
  const std::optional<std::uint64_t> bytes = parse_size(text);
  if (!bytes) throw BadValue("a size, such as 512M or 4G");
  return *bytes;
}

std::pair<std::string, std::string> read_assignment(const std::string& text) {
  auto parts = split_at_equals(text);
  if (parts.first.empty() || parts.second.empty()) throw BadValue("NAME=VALUE");
  return parts;
}

std::pair<std::string, std::int64_t> read_extent(const std::string& text) {
  const auto [name, value] = split_at_equals(text);
  std::int64_t number = 0;
  if (name.empty() || !absl::SimpleAtoi(value, &number)) throw BadValue("NAME=INTEGER");
  return {name, number};
}

}  // namespace kerneq::cli
