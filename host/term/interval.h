// Intervals of finite reals: arithmetic in doubles that is rounded outward, and Arb for the functions.
//
// An infinite end means that there is no bound, and never that the value is infinite.
#pragma once

#include <limits>

#include "kerneq/spec.h"
#include "term/stamp.h"
#include "term/term.h"

namespace kerneq::term {

/// Whether a bound is just the decimal that it is written as. 0.1 is not: readers of the check file take it for 1/10.
[[nodiscard]] bool is_exact_decimal(Number bound);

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
  [[nodiscard]] bool is_within(const Interval& other) const {
    return low >= other.low && high <= other.high && (nonzero() || !other.excludes_zero);
  }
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
/// See `Op::round`.
[[nodiscard]] Interval rounded(const Interval& x, Stamp stamp);

// These enclose the function's values on the part of `x` that is in its domain.
[[nodiscard]] Interval operator/(const Interval& x, const Interval& y);
[[nodiscard]] inline Interval inverse(const Interval& x) { return Interval{1, 1} / x; }
/// `op` is of `Family::function`.
[[nodiscard]] Interval image(Op op, const Interval& x);
[[nodiscard]] inline Interval exponential(const Interval& x) { return image(Op::exp, x); }
[[nodiscard]] inline Interval logarithm(const Interval& x) { return image(Op::log, x); }
[[nodiscard]] Interval power(const Interval& x, std::int64_t exponent);
/// The domain has no negative base.
[[nodiscard]] Interval fractional_power(const Interval& x, const Interval& exponent);

}  // namespace kerneq::term
