#include "base/suggest.h"

#include <algorithm>
#include <cctype>
#include <numeric>

namespace kerneq {
namespace {

constexpr std::size_t kLongestName = 512;

bool same_letter(char a, char b) {
  return std::tolower(static_cast<unsigned char>(a)) == std::tolower(static_cast<unsigned char>(b));
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`, whatever their case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1);
  std::vector<std::size_t> last(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(last);
    last.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({last[j] + 1, row[j - 1] + 1, last[j - 1] + (same_letter(a[i - 1], b[j - 1]) ? 0 : 1)});
      if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1])) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string did_you_mean(std::string_view name, const std::vector<std::string>& known) {
  if (name.size() > kLongestName) return "";
  const std::string* nearest = nullptr;
  std::size_t least = 0;
  for (const std::string& other : known) {
    if (other.size() > kLongestName) continue;
    const std::size_t distance = edit_distance(name, other);
    const bool near = 2 * distance <= std::max(name.size(), other.size()) ||
                      (name.size() >= 3 && other.find(name) != std::string::npos);
    if (near && (nearest == nullptr || distance < least)) {
      nearest = &other;
      least = distance;
    }
  }
  return nearest == nullptr ? "" : "; did you mean \"" + *nearest + "\"?";
}

}  // namespace kerneq
