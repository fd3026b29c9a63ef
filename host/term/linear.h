// An address or an index as a constant plus multiples of words, with the shifts and changes of width taken out.
//
// Programs that compute one index in different widths and orders get the same form, wherever ranges exclude wrapping.
// What may wrap stays whole, as one of the words.
#pragma once

#include <absl/container/inlined_vector.h>

#include <cstdint>

#include "term/bounds.h"

namespace kerneq::term {

/// All modulo 2^64.
struct Linear {
  struct Part {
    TermId word;
    bool is_signed = false;  ///< how the word is extended
    std::int64_t factor = 1;
    WordRange range;  ///< of the word

    bool operator==(const Part& other) const {
      return word == other.word && is_signed == other.is_signed && factor == other.factor;
    }
  };

  /// The unsigned value of a word, wherever the premises hold.
  [[nodiscard]] static Linear of(Store& store, TermId word, const Premises& premises);

  /// Of the sum of the parts, as integers.
  [[nodiscard]] WordRange spread() const;
  /// Whether `divisor` divides every factor.
  [[nodiscard]] bool moves_by(std::int64_t divisor) const;
  [[nodiscard]] Linear times(std::int64_t factor) const;
  /// The sum of the parts over `divisor`, which it moves by, as a word of 64 bits.
  [[nodiscard]] TermId in_units_of(Store& store, std::int64_t divisor) const;

  absl::InlinedVector<Part, 2> parts;  ///< in the order of their words
  std::uint64_t constant = 0;
};

}  // namespace kerneq::term
