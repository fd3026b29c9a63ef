// Lists the values that a word may take, each with the condition under which it does.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "term/linear.h"

namespace kerneq::term {

/// So few places are listed even where an `Op::element` would do, since the ladder knows more about variables.
inline constexpr std::size_t kFewPlaces = 16;

struct Case {
  TermId condition;
  std::uint64_t value = 0;
};

/// The cases for the values from `first` to `last`, which exclude each other, and the condition for any other value.
struct Cases {
  std::vector<Case> inside;
  TermId outside = kFalse;
  std::uint64_t value_outside = 0;  ///< one that the word may take, as far as its range shows
};

/// Right wherever the premises hold. None if that takes more than `most` cases.
[[nodiscard]] std::optional<Cases> cases_of(Store& store, TermId word, std::uint64_t first, std::uint64_t last,
                                            std::size_t most, const Premises& premises = {});

/// A condition, as it is while an index lies from `low` to `high`.
struct Portion {
  std::int64_t low = 0;
  std::int64_t high = 0;
  TermId condition;
};

/// Cuts the range of an index where the condition compares it with constants, and leaves out where that is false.
[[nodiscard]] absl::InlinedVector<Portion, 2> portions_of(Store& store, TermId condition, const Linear& index,
                                                          std::int64_t low, std::int64_t high);

/// The bits of each value of a word variable that is declared to have few, as a length is. Empty for any other.
[[nodiscard]] std::vector<std::uint64_t> few_values(const Store& store, TermId variable);

}  // namespace kerneq::term
