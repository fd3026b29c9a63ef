#include "certify/interval.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/types.h"
#include "term/ops.h"

namespace kerneq::certify {
namespace {

using term::Op;

constexpr double kOwnError = 0x1p-51;
/// Many times what C libraries document for their functions of doubles.
constexpr double kLibraryError = 0x1p-47;
constexpr double kTiny = 0x1p-1000;
constexpr double kHuge = 0x1p1000;
const Interval kNotANumber = Interval::of(NAN);

/// The range of an operation that is monotonic in each operand.
template <class Operation>
Interval over_corners(Interval x, Interval y, Operation operation) {
  const std::array corners{operation(x.low, y.low), operation(x.low, y.high), operation(x.high, y.low),
                           operation(x.high, y.high)};
  if (std::ranges::any_of(corners, [](double corner) { return std::isnan(corner); }))
    return x.is_point() && y.is_point() ? kNotANumber : Interval{};
  return {std::ranges::min(corners), std::ranges::max(corners)};
}

/// What the C library gave for finite operands, where a zero may be an underflow and an infinity an overflow.
Interval from_library(Interval x) {
  x = widened(x, kLibraryError);
  return x.is_number() ? Interval{std::min(x.low - kTiny, kHuge), std::max(x.high + kTiny, -kHuge)} : x;
}

/// Whether the library's result is known to be exact, so that ties and poles beyond it can be decided.
bool is_exact(Op op, double x, double result) {
  if (std::isinf(x) || x == 0 || x == 1) return result == std::floor(result);
  if (op == Op::sqrt) return std::fma(result, result, -x) == 0;
  if (op == Op::exp2) return x == std::floor(x) && std::isnormal(result);
  return op == Op::log2 && x == std::ldexp(1.0, std::ilogb(x));
}

double lowest_bit(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return (bits & low_mask(52)) == 0 ? value : value - std::bit_cast<double>(bits & (bits - 1));
}

}  // namespace

Interval hull(Interval a, Interval b) {
  if (a.is_number() && b.is_number()) return {std::min(a.low, b.low), std::max(a.high, b.high)};
  return a.is_nan() && b.is_nan() ? a : Interval{};
}

bool are_apart(Interval a, Interval b) {
  if (a.is_doubt() || b.is_doubt()) return false;
  return a.is_nan() != b.is_nan() || a.high < b.low || b.high < a.low;
}

Interval widened(Interval x, double share) {
  return {x.low * (x.low < 0 ? 1 + share : 1 - share), x.high * (x.high > 0 ? 1 + share : 1 - share)};
}

Interval Grid::rounded(Interval x) const {
  if (!x.is_number()) return x;
  const std::uint64_t dropped = low_mask(53 - precision);
  const auto upwards = [&](double end) -> double {
    const double size = std::fabs(end);
    if (size == 0 || std::isinf(size)) return end;
    if (size < smallest) return end > 0 ? smallest : 0;
    const auto near = std::bit_cast<double>((std::bit_cast<std::uint64_t>(end) + (end > 0 ? dropped : 0)) & ~dropped);
    return near > largest ? INFINITY : std::max(near, -largest);
  };
  return {-upwards(-x.low), upwards(x.high)};
}

Interval product(Interval x, Interval y) {
  if (!x.is_number() || !y.is_number()) return x.is_nan() || y.is_nan() ? kNotANumber : Interval{};
  if (x.is_point() && y.is_point()) {
    const double result = x.low * y.low;
    return widened(Interval::of(result), std::fma(x.low, y.low, -result) == 0 ? 0 : kOwnError);
  }
  if ((x.holds(0) && !y.is_finite()) || (y.holds(0) && !x.is_finite())) return {};
  return widened(over_corners(x, y, std::multiplies()), kOwnError);
}

Interval quotient(Interval x, Interval y, double zero) {
  if (!x.is_number() || !y.is_number()) return x.is_nan() || y.is_nan() ? kNotANumber : Interval{};
  if (y.is_zero()) y = Interval::of(zero);
  if (y.holds(0) && (!y.is_point() || (x.holds(0) && !x.is_point()))) return {};
  const Interval result = over_corners(x, y, std::divides());
  const bool divides = x.is_point() && y.is_point() && std::fma(result.low, y.low, -x.low) == 0;
  return widened(result, divides ? 0 : kOwnError);
}

Interval power(Interval x, Interval y, double zero) {
  const auto raise = [](double base, double exponent) { return std::pow(base, exponent); };
  if (x.is_zero()) x = Interval::of(zero);
  const bool are_single = (x.is_point() || x.is_nan()) && (y.is_point() || y.is_nan());
  if (are_single && (x.is_zero() || y.is_zero() || x.low == 1 || !x.is_finite() || !y.is_finite()))
    return Interval::of(raise(x.low, y.low));
  if (!x.is_finite() || !y.is_finite()) return {};
  if (x.low > 0 || (x.high < 0 && y.is_point())) return from_library(over_corners(x, y, raise));
  return {};
}

Interval maximum(Interval x, Interval y) {
  if (x.is_nan() || y.is_nan()) return x.is_nan() ? y : x;
  return x.is_doubt() || y.is_doubt() ? Interval{} : Interval{std::max(x.low, y.low), std::max(x.high, y.high)};
}

Interval magnitude(Interval x) {
  return x.is_number() ? Interval{std::max({x.low, -x.high, 0.0}), std::max(-x.low, x.high)} : x;
}

Interval function(Op op, Interval x) {
  if (!x.is_number()) return x;
  const term::Function& row = term::function_of(op);
  const auto at = [&](double end) {
    const auto result = static_cast<double>(row.libm(end));
    const bool is_sure = row.slope == term::Slope::steps || is_exact(op, end, result);
    return is_sure ? Interval::of(result) : from_library(Interval::of(result));
  };
  Interval range = x.is_point() ? at(x.low) : hull(at(x.low), at(x.high));
  if (range.is_nan()) return x.is_point() || x.high < row.domain.low || x.low > row.domain.high ? range : Interval{};
  if (range.is_doubt()) return range;
  if (row.slope == term::Slope::none && !x.is_point()) {
    const double reach = row.steepest(magnitude(x).low, magnitude(x).high) * (x.high - x.low);
    range = {range.low - reach, range.high + reach};
  }
  return range.is_finite() ? Interval{std::max(range.low, row.range.low), std::min(range.high, row.range.high)} : range;
}

std::optional<bool> compared(Op op, Interval x, Interval y) {
  if (op != Op::differs && (x.is_nan() || y.is_nan())) return false;
  if (x.is_doubt() || y.is_doubt()) return std::nullopt;
  if (op == Op::equal || op == Op::differs) {
    if (are_apart(x, y)) return op == Op::differs;
    return x.is_nan() || (x.is_point() && y.is_point()) ? std::optional(op == Op::equal) : std::nullopt;
  }
  const auto holds = [&](double a, double b) { return op == Op::less ? a < b : a <= b; };
  return holds(x.high, y.low) == holds(x.low, y.high) ? std::optional(holds(x.high, y.low)) : std::nullopt;
}

void Sum::add(Interval addend) {
  if (addend.is_zero()) return;
  if (addend.is_nan() || (addend.is_point() && std::isinf(addend.low))) {
    not_finite_ += addend.low;
    return;
  }
  is_doubt_ |= addend.is_doubt();
  positive_ = {positive_.low + std::max(addend.low, 0.0), positive_.high + std::max(addend.high, 0.0)};
  negative_ = {negative_.low + std::max(-addend.high, 0.0), negative_.high + std::max(-addend.low, 0.0)};
  unit_ = std::min(unit_, addend.is_point() ? lowest_bit(std::fabs(addend.low)) : 0);
  ++count_;
}

void Sum::add(const Sum& other) {
  positive_ = {positive_.low + other.positive_.low, positive_.high + other.positive_.high};
  negative_ = {negative_.low + other.negative_.low, negative_.high + other.negative_.high};
  not_finite_ += other.not_finite_;
  count_ += other.count_;
  unit_ = std::min(unit_, other.unit_);
  is_doubt_ |= other.is_doubt_;
}

Interval Sum::on(const Grid& grid) const {
  if (std::isnan(not_finite_)) return kNotANumber;
  if (is_doubt_) return {};
  const double ulp = std::bit_cast<double>(static_cast<std::uint64_t>(1024 - grid.precision) << 52U);
  const double mass = std::max(positive_.high, negative_.high);
  if (unit_ >= grid.smallest && mass * ulp < 2 * unit_ && mass <= grid.largest)
    return Interval::of(not_finite_ != 0 ? not_finite_ : positive_.low - negative_.low);

  // An addend is rounded at most once for each addend, and (1 + u)^n is below 1 + nu + (nu)^2 while nu is below 1.
  const double drift = (count_ + 1) * (ulp + kOwnError);
  if (drift >= 1) return {};
  const auto with_error = [&](Interval part) {
    const double high = part.high == 0 ? 0 : part.high * (1 + drift + drift * drift) + count_ * grid.smallest;
    return Interval{std::clamp(part.low * (1 - drift) - count_ * grid.smallest, 0.0, grid.largest),
                    high > grid.largest ? INFINITY : high};
  };
  const Interval up = with_error(positive_);
  const Interval down = with_error(negative_);
  const bool may_rise = std::isinf(up.high) || not_finite_ > 0;
  const bool may_fall = std::isinf(down.high) || not_finite_ < 0;
  if (may_rise && may_fall) return {};
  return not_finite_ != 0 ? Interval::of(not_finite_) : Interval{up.low - down.high, up.high - down.low};
}

}  // namespace kerneq::certify
