#include "term/interval.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "base/types.h"
#include "term/ball.h"
#include "term/ops.h"
#include "term/round.h"

namespace kerneq::term {
namespace {

constexpr double kInfinite = std::numeric_limits<double>::infinity();
constexpr double kLargest = std::numeric_limits<double>::max();
/// Below this a product's rounding error may underflow.
constexpr double kTiny = 1e-280;
constexpr Precision kEndPrecision = 64;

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

/// For a divisor that is not negative. Its end at 0 stands for numbers just above that.
double quotient_down(double a, double b) {
  if (a == 0 || std::isinf(b)) return std::isinf(a) ? std::min(a, 0.0) : 0;
  const double quotient = a / std::fabs(b);
  if (std::isinf(quotient)) return std::min(quotient, kLargest);
  if (std::fabs(a) < kTiny || std::fabs(quotient) < kTiny) return a > 0 && quotient == 0 ? 0 : before(quotient);
  return std::fma(quotient, b, -a) > 0 ? before(quotient) : quotient;
}

Interval image_of_ball(Op op, const Ball& x) {
  Ball y;
  function_of(op).arb(y, x, kEndPrecision);
  if (arb_is_finite(y.get()) == 0) return {};
  Ball low;
  Ball high;
  arb_get_interval_arf(arb_midref(low.get()), arb_midref(high.get()), y.get(), kEndPrecision);
  return {arf_get_d(arb_midref(low.get()), ARF_RND_FLOOR), arf_get_d(arb_midref(high.get()), ARF_RND_CEIL)};
}

/// Arb takes up to a few microseconds, and the ends of a kernel's ranges repeat, so the latest answers are kept.
Interval image_of_number(Op op, double x) {
  struct Answer {
    Op op = Op::variable;
    double x = 0;
    Interval y;
  };
  constexpr unsigned kBits = 9;
  thread_local std::array<Answer, 1U << kBits> answers;
  if (std::isinf(x)) return {};
  const std::uint64_t key = std::bit_cast<std::uint64_t>(x) + static_cast<std::uint64_t>(op);
  Answer& answer = answers[(key ^ key >> 32U) * 0x9e3779b97f4a7c15U >> (64 - kBits)];
  if (answer.op != op || answer.x != x) answer = {op, x, image_of_ball(op, Ball(x))};
  return answer.y;
}

/// On a part of its domain.
Interval monotonic_image(Op op, const Interval& x) {
  const Function& function = function_of(op);
  const bool rises = function.slope == Slope::rising;
  Interval y{image_of_number(op, rises ? x.low : x.high).low, image_of_number(op, rises ? x.high : x.low).high};
  // Beside the known point, rounding outward would lose the side that the value is on.
  const auto [at, value] = function.point;
  if (rises ? x.low >= at : x.high <= at) y.low = std::max(y.low, value);
  if (rises ? x.high <= at : x.low >= at) y.high = std::min(y.high, value);
  y.excludes_zero = value == 0 && (at == 0 ? x.nonzero() : x.low > at || x.high < at);
  return y;
}

}  // namespace

bool is_exact_decimal(Number bound) {
  if (bound == std::trunc(bound) && std::fabs(bound) <= 0x1p64L) return true;
  if (!std::isfinite(bound) || static_cast<double>(bound) != bound) return false;
  // Strips the factors of ten, exactly: what is left must be an integer of at most 17 digits.
  Number digits = std::fabs(bound);
  const auto odd_part = [&] {
    int exponent = 0;
    const auto significand = static_cast<std::uint64_t>(std::ldexp(std::frexp(digits, &exponent), 64));
    return significand >> std::countr_zero(significand);
  };
  while (digits != std::trunc(digits) && odd_part() < std::uint64_t{1} << 60U) digits *= 10;
  while (digits >= 1e17L && std::fmod(digits, 10) == 0) digits /= 10;
  return digits == std::trunc(digits) && digits < 1e17L;
}

Interval Interval::between(Number low, Number high) { return {round_down(low), -round_down(-high)}; }

Interval Interval::of(const Tensor& tensor) {
  Interval range = between(lowest(tensor.type), highest(tensor.type));
  const auto least = [&](const Bound& bound, Number value) -> double {
    if (!is_float(tensor.type)) return round_down(bound.exclusive ? std::floor(value) + 1 : std::ceil(value));
    // The type holds nothing between the bound and its next value.
    const bool is_exact = is_exact_decimal(bound.value);
    const double edge = is_exact ? round_down(value) : before(round_down(value));
    const bool is_left_out = is_exact && bound.exclusive && edge == value && tensor.type != Type::f64;
    return static_cast<double>(round_to(tensor.type, is_left_out ? -before(-edge) : edge, Rounding::up));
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

Interval rounded(const Interval& x, Stamp stamp) {
  const Interval ends = Interval::between(round_as(stamp, x.low), round_as(stamp, x.high));
  const Interval plain{std::min(ends.low, kLargest), std::max(ends.high, -kLargest)};
  if (is_determined(stamp)) return plain;
  if (stamp.accuracy == Accuracy::fusable) return hull(plain, x);
  const std::optional<RoundingError> error = error_of(stamp);
  if (!error) return {};
  const Interval wide = x * Interval::between(1 - error->relative, 1 + error->relative) +
                        Interval::between(-error->absolute, error->absolute);
  return {error->keeps_sign && x.nonnegative() ? std::max(wide.low, 0.0) : wide.low,
          error->keeps_sign && x.nonpositive() ? std::min(wide.high, 0.0) : wide.high};
}

Interval operator/(const Interval& x, const Interval& y) {
  if (y.nonnegative() && y.nonpositive()) return {};
  if (y.nonpositive()) return -x / -y;
  const bool excludes_zero = x.nonzero() && y.nonzero();
  if (!y.nonnegative()) return x.low == 0 && x.high == 0 ? x : Interval{.excludes_zero = excludes_zero};
  return {quotient_down(x.low, x.low < 0 ? y.low : y.high), -quotient_down(-x.high, x.high > 0 ? y.low : y.high),
          excludes_zero};
}

Interval image(Op op, const Interval& x) {
  if (op == Op::abs) return magnitude(x);
  const Function& function = function_of(op);
  if (function.slope == Slope::steps) return Interval::between(function.libm(x.low), function.libm(x.high));
  const Interval inside{std::max(x.low, function.domain.low), std::min(x.high, function.domain.high), x.excludes_zero};
  if (!(inside.low <= inside.high)) return function.range;
  if (function.is_monotonic()) return meet(function.range, monotonic_image(op, inside));
  if (inside.low == inside.high) return meet(function.range, image_of_number(op, inside.low));
  // A ball this wide says no more of a wave than its range does.
  if (!(inside.high - inside.low < 4)) return function.range;
  Ball ball(inside.low);
  arb_union(ball.get(), ball.get(), Ball(inside.high).get(), kEndPrecision);
  return meet(function.range, image_of_ball(op, ball));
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

Interval fractional_power(const Interval& x, const Interval& exponent) {
  const bool is_root = exponent.low == exponent.high && std::fabs(exponent.low) == 0.5;
  if (is_root) return exponent.low > 0 ? image(Op::sqrt, x) : inverse(image(Op::sqrt, x));
  const Interval result = exponential(exponent * logarithm(x));
  return {x.nonzero() ? result.low : 0, result.high, x.nonzero()};
}

}  // namespace kerneq::term
