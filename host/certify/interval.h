// The certifier's arithmetic: intervals that hold a result however it is rounded on the way.
//
// Rounding is monotonic and leaves short numbers alone. So an interval whose ends are rounded outwards to p bits holds
// the exact result, and what any chain of formats of p bits or more makes of it. What is exact stays a single number.
#pragma once

#include <cmath>
#include <cstdint>
#include <optional>

#include "term/term.h"

namespace kerneq::certify {

/// A real, which may be infinite; or NaN; or a doubt, which stands for any of those.
struct Interval {
  double low = INFINITY;
  double high = -INFINITY;

  [[nodiscard]] static Interval of(double value) { return {value, value}; }
  [[nodiscard]] bool is_doubt() const { return low > high; }
  [[nodiscard]] bool is_nan() const { return std::isnan(low); }
  [[nodiscard]] bool is_number() const { return low <= high; }
  [[nodiscard]] bool is_finite() const { return std::isfinite(low) && std::isfinite(high); }
  [[nodiscard]] bool is_point() const { return low == high; }
  [[nodiscard]] bool is_zero() const { return low == 0 && high == 0; }
  [[nodiscard]] bool holds(double value) const { return low <= value && value <= high; }
  [[nodiscard]] Interval operator-() const { return {-high, -low}; }
};

[[nodiscard]] Interval hull(Interval a, Interval b);
/// Whether no value is in both. All NaNs are one value.
[[nodiscard]] bool are_apart(Interval a, Interval b);
/// With so much of each end's size added on its side.
[[nodiscard]] Interval widened(Interval x, double share);

/// The numbers that every format in use holds. By default those of a double, in a range where no product overflows.
struct Grid {
  int precision = 53;
  double smallest = 0x1p-500;  ///< what is smaller may become 0
  double largest = 0x1p500;    ///< what is larger may become infinite

  [[nodiscard]] Interval rounded(Interval x) const;
};

// These take operands that are on a grid, and leave it to the caller to round the result.
[[nodiscard]] Interval product(Interval x, Interval y);
/// `zero` is +0 or -0, and stands for a zero where its sign counts.
[[nodiscard]] Interval quotient(Interval x, Interval y, double zero);
[[nodiscard]] Interval power(Interval x, Interval y, double zero);
[[nodiscard]] Interval maximum(Interval x, Interval y);
[[nodiscard]] Interval magnitude(Interval x);
/// For the functions of one real in the table of operators.
[[nodiscard]] Interval function(term::Op op, Interval x);
/// `less`, `less_equal`, `equal` or `differs`; none if it is in doubt.
[[nodiscard]] std::optional<bool> compared(term::Op op, Interval x, Interval y);

/// A sum whose addends may be taken in any order, as atomics and matrix instructions take them.
class Sum {
 public:
  void add(Interval addend);
  void add(const Sum& other);
  [[nodiscard]] Interval on(const Grid& grid) const;

 private:
  Interval positive_ = Interval::of(0);
  Interval negative_ = Interval::of(0);  ///< as a size
  double not_finite_ = 0;                ///< the sum of the addends that are infinite or NaN
  double count_ = 0;                     ///< of the other addends that are not 0
  double unit_ = INFINITY;               ///< a power of two that divides each of those, or 0 if one is not exact
  bool is_doubt_ = false;
};

}  // namespace kerneq::certify
