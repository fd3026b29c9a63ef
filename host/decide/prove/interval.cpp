#include "decide/prove/interval.h"

#include <algorithm>
#include <cmath>

#include "base/types.h"
#include "decide/exact/domain.h"
#include "term/round.h"

namespace kerneq::prove {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kLargest = std::numeric_limits<double>::max();
/// Below this a product's rounding error may underflow.
constexpr double kTiny = 1e-280;
/// Far more than the relative error of the C library's functions.
constexpr double kSlack = 1e-10;

double before(double x) { return std::nextafter(x, -kInfinite); }

double round_down(Number x) {
  const auto near = static_cast<double>(x);
  return near > x ? before(near) : near;
}

double sum_down(double a, double b) {
  const double sum = a + b;
  if (std::isinf(sum)) return std::min(sum, kLargest);
  const double part = sum - a;
  return (a - (sum - part)) + (b - part) >= 0 ? sum : before(sum);
}

double product_down(double a, double b) {
  if (a == 0 || b == 0) return 0;
  const double product = a * b;
  if (std::isinf(product)) return std::min(product, kLargest);
  if (std::fabs(product) < kTiny) return (a > 0) == (b > 0) ? 0 : -2 * kTiny;
  return std::fma(a, b, -product) < 0 ? before(product) : product;
}

/// The inverse of a number that is not negative, rounded towards 0 or towards infinity.
double inverse_towards(double x, double direction) {
  const double near = 1 / x;
  if (x == 0 || std::isinf(x)) return near;
  const double excess = std::fma(near, x, -1);
  return (direction == 0 ? excess > 0 : excess < 0) ? std::nextafter(near, direction) : near;
}

/// From the approximate ends of a function that is never negative.
Interval widened(double low, double high, bool excludes_zero) {
  return {low < kTiny ? 0 : std::min(low, kLargest) * (1 - kSlack), std::max(high, kTiny) * (1 + kSlack),
          excludes_zero};
}

}  // namespace

Interval Interval::between(Number low, Number high) { return {round_down(low), -round_down(-high)}; }

Interval Interval::of(const Tensor& tensor) {
  Interval range = between(lowest(tensor.type), highest(tensor.type));
  const auto least = [&](const Bound& bound, Number value) -> double {
    if (!is_float(tensor.type)) return round_down(bound.exclusive ? std::floor(value) + 1 : std::ceil(value));
    return exact::is_exact_decimal(bound.value) ? round_down(value) : before(round_down(value));
  };
  if (tensor.lower) range.low = std::max(range.low, least(*tensor.lower, tensor.lower->value));
  if (tensor.upper) range.high = std::min(range.high, -least(*tensor.upper, -tensor.upper->value));
  for (const auto& bound : {tensor.lower, tensor.upper}) {
    range.excludes_zero |= bound && bound->exclusive && bound->value == 0;
  }
  return range;
}

Interval Interval::of_word(unsigned width, bool is_signed) {
  const Number count = std::ldexp(Number{1}, static_cast<int>(width));
  return is_signed ? between(-count / 2, count / 2 - 1) : between(0, count - 1);
}

bool Interval::fits(unsigned width, bool is_signed) const {
  const double count = std::ldexp(1.0, static_cast<int>(width));
  return is_signed ? low >= -count / 2 && high < count / 2 : low >= 0 && high < count;
}

Interval operator-(const Interval& x) { return {-x.high, -x.low, x.excludes_zero}; }

Interval operator+(const Interval& x, const Interval& y) {
  const bool one_sign = (x.nonnegative() && y.nonnegative()) || (x.nonpositive() && y.nonpositive());
  return {sum_down(x.low, y.low), -sum_down(-x.high, -y.high), one_sign && (x.nonzero() || y.nonzero())};
}

Interval operator*(const Interval& x, const Interval& y) {
  Interval result{kInfinite, -kInfinite, x.nonzero() && y.nonzero()};
  for (const double a : {x.low, x.high}) {
    for (const double b : {y.low, y.high}) {
      result.low = std::min(result.low, product_down(a, b));
      result.high = std::max(result.high, -product_down(-a, b));
    }
  }
  return result;
}

Interval hull(const Interval& x, const Interval& y) {
  return {std::min(x.low, y.low), std::max(x.high, y.high), x.nonzero() && y.nonzero()};
}

Interval meet(const Interval& x, const Interval& y) {
  return {std::max(x.low, y.low), std::min(x.high, y.high), x.nonzero() || y.nonzero()};
}

Interval greater(const Interval& x, const Interval& y) {
  return {std::max(x.low, y.low), std::max(x.high, y.high),
          x.positive() || y.positive() || (x.nonzero() && y.nonzero())};
}

Interval magnitude(const Interval& x) {
  return {std::max({x.low, -x.high, 0.0}), std::max(x.high, -x.low), x.nonzero()};
}

Interval exponential(const Interval& x) {
  Interval result = widened(std::exp(x.low), std::exp(x.high), true);
  if (x.nonnegative()) result.low = std::max(result.low, 1.0);
  if (x.nonpositive()) result.high = std::min(result.high, 1.0);
  return result;
}

Interval rounded(const Interval& x) { return {std::floor(x.low), std::ceil(x.high)}; }

Interval rounded(const Interval& x, term::Stamp stamp) {
  const Interval ends = Interval::between(term::round_as(stamp, x.low), term::round_as(stamp, x.high));
  const Interval plain{std::min(ends.low, kLargest), std::max(ends.high, -kLargest)};
  if (term::is_determined(stamp)) return plain;
  if (stamp.accuracy == term::Accuracy::fusable) return hull(plain, x);
  const std::optional<term::RoundingError> error = term::error_of(stamp);
  if (!error) return {};
  const Interval wide = x * Interval::between(1 - error->relative, 1 + error->relative) +
                        Interval::between(-error->absolute, error->absolute);
  return {error->keeps_sign && x.nonnegative() ? std::max(wide.low, 0.0) : wide.low,
          error->keeps_sign && x.nonpositive() ? std::min(wide.high, 0.0) : wide.high};
}

Interval inverse(const Interval& x) {
  if (!x.nonnegative() && !x.nonpositive()) return {.excludes_zero = x.nonzero()};
  const Interval size = magnitude(x);
  if (size.high == 0) return {};
  const Interval result{inverse_towards(size.high, 0), inverse_towards(std::fabs(size.low), kInfinite), x.nonzero()};
  return x.nonnegative() ? result : -result;
}

Interval logarithm(const Interval& x) {
  if (x.high <= 0) return {};
  const double low = x.low > 0 ? std::log(x.low) : -kInfinite;
  const double high = std::log(x.high);
  return {low - std::fabs(low) * kSlack, high + std::fabs(high) * kSlack};
}

Interval power(const Interval& x, std::int64_t exponent) {
  if (exponent == 1) return x;
  Interval base = exponent < 0 ? inverse(x) : x;
  Interval result{1, 1};
  for (std::int64_t left = std::abs(exponent); left != 0; left /= 2) {
    if (left % 2 == 1) result = result * base;
    if (left > 1) base = magnitude(base) * magnitude(base);
  }
  return result;
}

Interval fractional_power(const Interval& x, double exponent) {
  if (x.high < 0) return {};
  const double at_low = std::pow(x.low > 0 ? x.low : 0.0, exponent);
  const double at_high = std::pow(std::fabs(x.high), exponent);
  return widened(std::min(at_low, at_high), std::max(at_low, at_high), x.nonzero());
}

}  // namespace kerneq::prove
