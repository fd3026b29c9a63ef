// What is known of one value for all inputs: where it lies, where the machine's lies, and how far apart they are.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "decide/prove/interval.h"

namespace kerneq::rounding {

using prove::Interval;

inline constexpr double kUnbounded = std::numeric_limits<double>::infinity();

[[nodiscard]] inline double most(const Interval& x) { return std::max(-x.low, x.high); }
[[nodiscard]] inline double least(const Interval& x) { return std::max({x.low, -x.high, 0.0}); }
/// A product in which 0 times no bound is 0.
[[nodiscard]] inline double times(double a, double b) { return a == 0 || b == 0 ? 0 : a * b; }

/// The error is at most `absolute`, and also at most `relative * |exact| + rest`. A truth value lies in [0, 1], and a
/// word has no range; for both, `absolute` is 0 if the machine is sure to agree.
struct Enclosure {
  Interval exact;
  Interval held;  ///< an infinite end may be reached, by overflow
  double absolute = kUnbounded;
  double relative = 0;
  double rest = kUnbounded;
  bool may_be_nan = true;

  [[nodiscard]] static Enclosure exactly(const Interval& range) { return {range, range, 0, 0, 0, false}; }

  [[nodiscard]] bool is_empty() const { return exact.low > exact.high; }
  /// A bound on the error over the exact value's size.
  [[nodiscard]] double ratio() const {
    const double size = least(exact);
    return absolute == 0 ? 0 : std::min(relative + (rest == 0 ? 0 : rest / size), absolute / size);
  }
  /// Rounds the errors up, and lets each part narrow the others.
  void tighten();
};

/// Both must hold of the same value.
[[nodiscard]] Enclosure meet(const Enclosure& x, const Enclosure& y);
/// Holds wherever either does.
[[nodiscard]] Enclosure hull(const Enclosure& x, const Enclosure& y);

}  // namespace kerneq::rounding
