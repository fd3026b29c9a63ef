// Reads the values of options. Options of one kind share a reader, and so accept and refuse the same text.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace kerneq::cli {

/// `what()` says what was wanted, such as "a positive number of seconds".
class BadValue : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

struct ReadInteger {
  std::uint64_t least = 0;
  std::uint64_t most = ~std::uint64_t{0};

  std::uint64_t operator()(const std::string& text) const;
};

inline constexpr ReadInteger read_count{1, std::uint64_t{1} << 30U};

[[nodiscard]] std::string read_text(const std::string& text);
[[nodiscard]] std::string read_path(const std::string& text);
[[nodiscard]] double read_seconds(const std::string& text);
[[nodiscard]] double read_tolerance(const std::string& text);
[[nodiscard]] std::uint64_t read_size(const std::string& text);
/// Separated by blanks, and grouped by double quotes.
[[nodiscard]] std::vector<std::string> read_words(const std::string& text);
/// NAME=VALUE
[[nodiscard]] std::pair<std::string, std::string> read_assignment(const std::string& text);
/// NAME=INTEGER
[[nodiscard]] std::pair<std::string, std::int64_t> read_extent(const std::string& text);

}  // namespace kerneq::cli
