#include "rounding/arithmetic.h"

#include <numbers>

#include "term/ops.h"
#include "term/round.h"

namespace kerneq::rounding {
namespace {

using term::Op;

bool overflows(const Enclosure& x) { return !std::isfinite(most(x.held)); }

Enclosure tightened(Enclosure x) {
  x.tighten();
  return x;
}

Interval relation(Op op, const Interval& x, const Interval& y) {
  if (op == Op::logical_not) return {1 - x.high, 1 - x.low};
  if (op == Op::logical_and) return {std::min(x.low, y.low), std::min(x.high, y.high)};
  if (op == Op::logical_or) return {std::max(x.low, y.low), std::max(x.high, y.high)};
  using term::Operator;
  const int possible = (x.low < y.high ? Operator::kBelow : 0) | (x.high > y.low ? Operator::kAbove : 0) |
                       (x.low <= y.high && y.low <= x.high ? Operator::kEqual : 0);
  const int holding = possible & term::operator_of(op).orders;
  return {holding == possible ? 1.0 : 0.0, holding == 0 ? 0.0 : 1.0};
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

Enclosure reciprocal(const Enclosure& x) {
  if (least(x.exact) == 0 || least(x.held) == 0) return {.exact = inverse(x.exact)};
  const double ratio = x.ratio();
  return tightened({inverse(x.exact), inverse(x.held), x.absolute / least(x.exact) / least(x.held),
                    ratio < 1 ? ratio / (1 - ratio) : 0, ratio < 1 ? 0 : kUnbounded, x.may_be_nan});
}

Enclosure function_of(Op op, const Enclosure& x) {
  const term::Function& function = term::function_of(op);
  Enclosure y{.exact = image(op, x.exact), .held = image(op, x.held)};
  const Interval both = prove::hull({x.exact.low, x.exact.high}, x.held);
  if (!both.is_within(function.domain)) return {.exact = y.exact};
  y.may_be_nan = x.may_be_nan || (overflows(x) && std::isnan(function.at_plus_infinity.value));
  if (function.slope == term::Slope::steps) {
    y.absolute = x.absolute == 0 ? 0 : std::floor(x.absolute) + 1;
  } else {
    y.absolute = times(x.absolute, function.steepest(least(both), most(both)));
  }

  // Some functions pass on a relative error better than their slope shows.
  const double ratio = x.ratio();
  if (op == Op::exp || op == Op::exp2) {
    y.relative = std::expm1(x.absolute * (op == Op::exp ? 1 : std::numbers::ln2));
    y.rest = 0;
  } else if ((op == Op::log || op == Op::log2) && ratio < 1) {
    y.absolute = std::min(y.absolute, -std::log1p(-ratio) * function.steepest(1, 1));
  } else if (op == Op::sqrt) {
    y.absolute = std::min(y.absolute, std::sqrt(x.absolute));
    y.relative = (ratio < 1 ? ratio : x.relative) / (1 + std::sqrt(1 - (ratio < 1 ? ratio : x.relative)));
    y.rest = ratio < 1 ? 0 : std::sqrt(x.rest);
  } else if (op == Op::abs) {
    y.relative = x.relative;
    y.rest = x.rest;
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

Enclosure power_of(const Enclosure& x, const Enclosure& y) {
  const double exponent = y.exact.low;
  constexpr double kMostFactors = 16;
  if (exponent != y.exact.high || y.absolute != 0 || exponent != std::floor(exponent) ||
      std::fabs(exponent) > kMostFactors)
    return function_of(Op::exp, product(y, function_of(Op::log, x)));
  Enclosure power = static_cast<int>(exponent) % 2 == 0 ? Enclosure::exactly(Interval::of(1)) : x;
  for (int done = 2; done <= std::fabs(exponent); done += 2) power = product(power, product(x, x, true));
  return exponent < 0 ? reciprocal(power) : power;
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
