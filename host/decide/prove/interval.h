// Intervals of finite reals, rounded outward, for questions of sign and of wrap-around.
//
// An infinite end means that there is no bound, and never that the value is infinite.
#pragma once

#include <limits>

#include "kerneq/spec.h"
#include "term/stamp.h"

namespace kerneq::prove {

struct Interval {
  double low = -std::numeric_limits<double>::infinity();
  double high = std::numeric_limits<double>::infinity();
  /// Keeps a strict sign where an end is 0, as for an exponential.
  bool excludes_zero = false;

  [[nodiscard]] static Interval between(Number low, Number high);
  [[nodiscard]] static Interval of(Number value) { return between(value, value); }
  /// Of an element, within its type and its bounds.
  [[nodiscard]] static Interval of(const Tensor& tensor);
  [[nodiscard]] static Interval of_word(unsigned width, bool is_signed);

  [[nodiscard]] bool nonzero() const { return excludes_zero || low > 0 || high < 0; }
  [[nodiscard]] bool nonnegative() const { return low >= 0; }
  [[nodiscard]] bool nonpositive() const { return high <= 0; }
  [[nodiscard]] bool positive() const { return nonnegative() && nonzero(); }
  [[nodiscard]] bool negative() const { return nonpositive() && nonzero(); }
  /// Whether every integer in it is the value of a word.
  [[nodiscard]] bool fits(unsigned width, bool is_signed) const;
};

[[nodiscard]] Interval operator-(const Interval& x);
[[nodiscard]] Interval operator+(const Interval& x, const Interval& y);
[[nodiscard]] Interval operator*(const Interval& x, const Interval& y);
[[nodiscard]] Interval hull(const Interval& x, const Interval& y);
/// Both must enclose the same value.
[[nodiscard]] Interval meet(const Interval& x, const Interval& y);
[[nodiscard]] Interval greater(const Interval& x, const Interval& y);
[[nodiscard]] Interval magnitude(const Interval& x);
[[nodiscard]] Interval exponential(const Interval& x);
/// The integers next to its members.
[[nodiscard]] Interval rounded(const Interval& x);
/// See `Op::round`.
[[nodiscard]] Interval rounded(const Interval& x, term::Stamp stamp);

// These enclose the function's values on the part of `x` that is in its domain.
[[nodiscard]] Interval inverse(const Interval& x);
[[nodiscard]] Interval logarithm(const Interval& x);
[[nodiscard]] Interval power(const Interval& x, std::int64_t exponent);
/// For an exponent that is not an integer, and is given to within rounding.
[[nodiscard]] Interval fractional_power(const Interval& x, double exponent);

}  // namespace kerneq::prove
