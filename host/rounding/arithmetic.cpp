#include "rounding/arithmetic.h"

#include <numbers>

#include "term/round.h"

namespace kerneq::rounding {
namespace {

using term::Op;

bool overflows(const Enclosure& x) { return !std::isfinite(most(x.held)); }

Enclosure tightened(Enclosure x) {
  x.tighten();
  return x;
}

/// From the C library's values at the ends, which are right to a few ulps.
template <class Function>
Interval rising(const Interval& x, Function function) {
  const auto outwards = [](double value, double sign) {
    return value == 0 || std::isinf(value) ? value : value + sign * (std::fabs(value) * 0x1p-48 + 0x1p-1060);
  };
  return {outwards(function(x.low), -1), outwards(function(x.high), 1)};
}

Interval wave(const Interval& x, Op op) {
  const double middle = x.low / 2 + x.high / 2;
  const double reach = std::max(x.high - middle, middle - x.low) + 0x1p-48;
  if (!(reach < 2)) return {-1, 1};
  const double value = op == Op::sin ? std::sin(middle) : std::cos(middle);
  return {std::max(value - reach, -1.0), std::min(value + reach, 1.0)};
}

Interval image(Op op, const Interval& x) {
  const Interval ln2 = rising(Interval::of(2), [](double two) { return std::log(two); });
  switch (op) {
    case Op::exp: return exponential(x);
    case Op::exp2: return exponential(x * ln2);
    case Op::log: return logarithm(x);
    case Op::log2: return logarithm(x) * inverse(ln2);
    case Op::sqrt: return rising(x, [](double value) { return std::sqrt(std::max(value, 0.0)); });
    case Op::tanh: return prove::meet(rising(x, [](double value) { return std::tanh(value); }), {-1, 1});
    case Op::erf: return prove::meet(rising(x, [](double value) { return std::erf(value); }), {-1, 1});
    case Op::floor: return {std::floor(x.low), std::floor(x.high)};
    case Op::rint: return {std::rint(x.low), std::rint(x.high)};
    case Op::abs: return magnitude(x);
    default: return wave(x, op);
  }
}

Enclosure reciprocal(const Enclosure& x) {
  if (least(x.exact) == 0 || least(x.held) == 0) return {.exact = inverse(x.exact)};
  const double ratio = x.ratio();
  return tightened({inverse(x.exact), inverse(x.held), x.absolute / least(x.exact) / least(x.held),
                    ratio < 1 ? ratio / (1 - ratio) : 0, ratio < 1 ? 0 : kUnbounded, x.may_be_nan});
}

Enclosure function_of(Op op, const Enclosure& x) {
  Enclosure y{image(op, x.exact), image(op, x.held)};
  const Interval both = prove::hull(x.exact, x.held);
  const double near = least(both);
  const double ratio = x.ratio();
  y.may_be_nan = x.may_be_nan;
  switch (op) {
    case Op::exp:
    case Op::exp2:
      y.relative = std::expm1(x.absolute * (op == Op::exp ? 1 : std::numbers::ln2));
      y.rest = 0;
      break;
    case Op::log:
    case Op::log2:
      if (both.low <= 0) return {.exact = y.exact};
      y.absolute = std::min(x.absolute / near, ratio < 1 ? -std::log1p(-ratio) : kUnbounded);
      if (op == Op::log2) y.absolute /= std::numbers::ln2;
      break;
    case Op::sqrt:
      if (both.low < 0) return {.exact = y.exact};
      y.absolute = x.absolute == 0 ? 0 : std::min(std::sqrt(x.absolute), x.absolute / (2 * std::sqrt(near)));
      y.relative = (ratio < 1 ? ratio : x.relative) / (1 + std::sqrt(1 - (ratio < 1 ? ratio : x.relative)));
      y.rest = ratio < 1 ? 0 : std::sqrt(x.rest);
      break;
    case Op::tanh: y.absolute = times(x.absolute, std::pow(std::cosh(std::min(near, 300.0)), -2)); break;
    case Op::erf:
      y.absolute = times(x.absolute, 2 * std::numbers::inv_sqrtpi * std::exp(-std::min(near * near, 600.0)));
      break;
    case Op::floor:
    case Op::rint: y.absolute = x.absolute == 0 ? 0 : std::floor(x.absolute) + 1; break;
    case Op::abs: y = {y.exact, y.held, x.absolute, x.relative, x.rest, x.may_be_nan}; break;
    default: y.absolute = x.absolute; y.may_be_nan |= overflows(x);
  }
  return tightened(y);
}

Enclosure greater_of(const Enclosure& x, const Enclosure& y) {
  const auto wins = [](const Enclosure& a, const Enclosure& b) {
    return a.exact.low >= b.exact.high && a.held.low >= b.held.high && !b.may_be_nan;
  };
  if (wins(x, y) || wins(y, x)) return wins(x, y) ? x : y;
  Enclosure result = hull(x, y);
  result.exact = greater(x.exact, y.exact);
  result.held = greater(x.held, y.held);
  // v + r|v| rises with v as long as r < 1, so the mixed bound passes through a maximum.
  return tightened(result);
}

Interval relation(Op op, const Interval& x, const Interval& y) {
  const auto known = [](bool always, bool never) { return Interval{always ? 1.0 : 0.0, never ? 0.0 : 1.0}; };
  const bool are_apart = x.high < y.low || y.high < x.low;
  const bool are_one = x.low == y.high && x.high == y.low;
  switch (op) {
    case Op::less: return known(x.high < y.low, x.low >= y.high);
    case Op::less_equal: return known(x.high <= y.low, x.low > y.high);
    case Op::equal: return known(are_one, are_apart);
    case Op::differs: return known(are_apart, are_one);
    case Op::logical_not: return {1 - x.high, 1 - x.low};
    case Op::logical_and: return {std::min(x.low, y.low), std::min(x.high, y.high)};
    default: return {std::max(x.low, y.low), std::max(x.high, y.high)};
  }
}

}  // namespace

Enclosure operator-(const Enclosure& x) { return {-x.exact, -x.held, x.absolute, x.relative, x.rest, x.may_be_nan}; }

Enclosure operator+(const Enclosure& x, const Enclosure& y) {
  Enclosure sum{x.exact + y.exact, x.held + y.held, x.absolute + y.absolute};
  if ((x.exact.nonnegative() && y.exact.nonnegative()) || (x.exact.nonpositive() && y.exact.nonpositive())) {
    sum.relative = std::max(x.relative, y.relative);
    sum.rest = x.rest + y.rest;
  }
  sum.may_be_nan = x.may_be_nan || y.may_be_nan || (std::isinf(x.held.high) && std::isinf(y.held.low)) ||
                   (std::isinf(x.held.low) && std::isinf(y.held.high));
  return tightened(sum);
}

Enclosure product(const Enclosure& x, const Enclosure& y, bool is_square) {
  const auto range = [&](const Interval& a, const Interval& b) {
    return is_square ? magnitude(a) * magnitude(a) : a * b;
  };
  return tightened(
      {range(x.exact, y.exact), range(x.held, y.held),
       times(x.absolute, most(y.exact)) + times(y.absolute, most(x.held)),
       x.relative + y.relative + x.relative * y.relative,
       times(x.rest, most(y.exact) * (1 + y.relative)) + times(y.rest, most(x.exact) * (1 + x.relative)) +
           times(x.rest, y.rest),
       x.may_be_nan || y.may_be_nan ||
           (!is_square && ((overflows(x) && least(y.held) == 0) || (overflows(y) && least(x.held) == 0)))});
}

Enclosure operation(Op op, const Enclosure& x, const Enclosure& y) {
  switch (op) {
    case Op::negate: return -x;
    case Op::add: return x + y;
    case Op::subtract: return x + -y;
    case Op::divide: return product(x, reciprocal(y));
    case Op::max: return greater_of(x, y);
    case Op::min: return -greater_of(-x, -y);
    case Op::pow: {
      const double exponent = y.exact.low;
      constexpr double kMostFactors = 16;
      if (exponent != y.exact.high || y.absolute != 0 || exponent != std::floor(exponent) ||
          std::fabs(exponent) > kMostFactors)
        return function_of(Op::exp, product(y, function_of(Op::log, x)));
      Enclosure power = static_cast<int>(exponent) % 2 == 0 ? Enclosure::exactly(Interval::of(1)) : x;
      for (int done = 2; done <= std::fabs(exponent); done += 2) power = product(power, product(x, x, true));
      return exponent < 0 ? reciprocal(power) : power;
    }
    default: return function_of(op, x);
  }
}

Enclosure round(const Enclosure& x, term::Stamp stamp) {
  Enclosure y{.exact = rounded(x.exact, stamp), .held = rounded(x.held, stamp), .may_be_nan = x.may_be_nan};
  if (x.absolute == 0) {
    y.absolute = 0;
  } else if (const auto error = term::error_of(stamp)) {
    const double sizes = most(x.exact) + most(x.held);
    y.absolute =
        x.absolute + times(static_cast<double>(error->relative), sizes) + Interval::of(2 * error->absolute).high;
  }
  return tightened(y);
}

Enclosure truth(Op op, const Enclosure& x, const Enclosure& y) {
  Enclosure result{relation(op, x.exact, y.exact), relation(op, x.held, y.held), 1, 0, 1, false};
  if (x.may_be_nan || y.may_be_nan) return {{0, 1}, {0, 1}, 1, 0, 1, false};
  if (x.absolute == 0 && y.absolute == 0) result.absolute = 0;
  return tightened(result);
}

}  // namespace kerneq::rounding
