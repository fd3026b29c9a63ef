// What is known of `Op::round` with a given stamp.
//
// Only an IEEE rounding is a known function. Any other is some function within its error, and need not be monotonic.
#pragma once

#include <optional>

#include "term/stamp.h"
#include "term/store.h"

namespace kerneq::term {

/// Of an `Op::round`.
[[nodiscard]] inline Stamp stamp_of_round(const Store& store, TermId round) {
  return Stamp::of(store.payload(store.operands(round)[1]));
}

/// Whether the stamp fixes the result, which then never falls as the operand rises.
[[nodiscard]] constexpr bool is_determined(Stamp stamp) {
  return stamp.accuracy == Accuracy::rounded || stamp.accuracy == Accuracy::exact;
}

/// The same, or it would if the assembler did not fuse the operation.
[[nodiscard]] constexpr bool is_ieee(Stamp stamp) {
  return is_determined(stamp) || stamp.accuracy == Accuracy::fusable;
}

/// The exponent of the least normal number.
[[nodiscard]] int least_exponent(Type format);

/// The result if the stamp determines it, and otherwise one that it allows. There is no greatest exponent.
[[nodiscard]] Number round_as(Stamp stamp, Number x);

/// The result is within `relative * |x| + absolute` of x.
struct RoundingError {
  Number relative = 0;
  Number absolute = 0;
  bool keeps_sign = true;  ///< whether the result is 0 or has the sign of x
};

/// None if no error is documented, or if it depends on more than x.
[[nodiscard]] std::optional<RoundingError> error_of(Stamp stamp);

}  // namespace kerneq::term
