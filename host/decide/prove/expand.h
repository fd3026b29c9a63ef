// Multiplies sums out, from the newest atom down, adding like terms as soon as they meet.
//
// Going down makes a chain such as online softmax's linear: each rescaling is applied once, to the whole rest.
#pragma once

#include "decide/prove/algebra.h"

namespace kerneq::prove {

enum class Depth : std::uint8_t {
  sums,    ///< leaves lazy maxima alone, since the shift of a softmax cancels whatever it is
  maxima,  ///< resolves them, and still keeps a long polynomial whole where it is squared or has many cofactors
  all,
};

[[nodiscard]] Polynomial expand(Algebra& algebra, std::span<const Form> summands, Depth depth);
[[nodiscard]] inline Polynomial expand(Algebra& algebra, Form x, Depth depth) {
  return expand(algebra, {&x, 1}, depth);
}

/// Whether the sum is proved to be 0.
[[nodiscard]] bool vanishes(Algebra& algebra, std::span<const Form> summands);

/// The monomial that clears from the denominators the polynomial atoms with at most `max_summands`.
[[nodiscard]] Form common_denominator(Algebra& algebra, const Polynomial& polynomial, std::size_t max_summands);

}  // namespace kerneq::prove
