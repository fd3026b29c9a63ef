// The values that a word may have, as far as its top few nodes and some conditions on them show.
#pragma once

#include <absl/container/inlined_vector.h>

#include "term/store.h"

namespace kerneq::term {

/// As a signed or an unsigned number: `low`, and steps of `step` up to `high`.
struct WordRange {
  __int128_t low = 0;
  __int128_t high = 0;
  __int128_t step = 1;  ///< 0 for a constant
};

/// A word, read in one way, lies from `low` to `high`.
struct Premise {
  TermId word;
  bool is_signed = false;
  __int128_t low = 0;
  __int128_t high = 0;
};
using Premises = absl::InlinedVector<Premise, 4>;

/// Adds what follows from a condition, or from its opposite, about words that it compares with constants.
void assume(const Store& store, TermId condition, bool holds, Premises& premises);

/// Holds wherever the premises do. It takes constant time.
[[nodiscard]] WordRange range_of_word(const Store& store, TermId word, bool is_signed, const Premises& premises = {});

/// All the values of a word of this width.
[[nodiscard]] WordRange whole_range(unsigned width, bool is_signed);

/// The greatest common divisor.
[[nodiscard]] __int128_t common_step(__int128_t a, __int128_t b);

}  // namespace kerneq::term
