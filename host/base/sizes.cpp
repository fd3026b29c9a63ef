#include "base/sizes.h"

#include <absl/strings/ascii.h>
#include <absl/strings/numbers.h>

#include <algorithm>
#include <cmath>
#include <string>

namespace kerneq {

// CLI11's own parser of sizes takes no fractions.
std::optional<std::uint64_t> parse_size(std::string_view text) {
  const std::string lower(absl::StripAsciiWhitespace(absl::AsciiStrToLower(std::string(text))));
  const std::size_t split = std::min(lower.find_first_of("bkmgt"), lower.size());
  const std::string unit = lower.substr(split);
  const std::size_t power = unit.empty() ? 0 : std::string_view("bkmgt").find(unit.front());
  const bool known_unit = unit.size() <= 1 || (power != 0 && (unit.substr(1) == "b" || unit.substr(1) == "ib"));
  double number = 0;
  const bool is_number = absl::SimpleAtod(lower.substr(0, split), &number);
  const double bytes = std::ldexp(number, 10 * static_cast<int>(power));
  if (!known_unit || !is_number || !(bytes >= 1 && bytes < 0x1p63)) return std::nullopt;
  return static_cast<std::uint64_t>(bytes);
}

}  // namespace kerneq
