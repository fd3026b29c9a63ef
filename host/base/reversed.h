// A range's elements from the last to the first. clang-tidy 14 cannot parse libstdc++'s `std::views`.
#pragma once

namespace kerneq {

template <class Iterator>
struct Reversed {
  Iterator first;
  Iterator last;

  [[nodiscard]] Iterator begin() const { return first; }
  [[nodiscard]] Iterator end() const { return last; }
};

/// The elements must outlive the result.
template <class Range>
[[nodiscard]] auto reversed(Range&& range) {
  return Reversed<decltype(range.rbegin())>{range.rbegin(), range.rend()};
}

}  // namespace kerneq
