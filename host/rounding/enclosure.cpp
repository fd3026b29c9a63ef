#include "rounding/enclosure.h"

namespace kerneq::rounding {
namespace {

/// Covers the rounding of the few operations in doubles that make one bound.
double rounded_up(double bound) { return std::isnan(bound) ? kUnbounded : bound * (1 + 0x1p-40); }

}  // namespace

void Enclosure::tighten() {
  if (may_be_nan) absolute = rest = kUnbounded;
  relative = rounded_up(relative);
  rest = rounded_up(rest);
  absolute = std::min(rounded_up(absolute), rounded_up(times(relative, most(exact)) + rest));
  if (may_be_nan) return;
  if (std::isfinite(most(exact)) && std::isfinite(most(held))) absolute = std::min(absolute, most(held + -exact));
  if (std::isfinite(absolute)) held = prove::meet(held, exact + Interval{-absolute, absolute});
  if (absolute <= rest || !(relative < 1)) {
    relative = 0;
    rest = absolute;
  }
}

Enclosure meet(const Enclosure& x, const Enclosure& y) {
  const Interval exact = prove::meet(x.exact, y.exact);
  const auto cost = [&](const Enclosure& each) { return times(each.relative, most(exact)) / 16 + each.rest; };
  const Enclosure& better = cost(x) <= cost(y) ? x : y;
  return {exact,       prove::meet(x.held, y.held), std::min(x.absolute, y.absolute), better.relative,
          better.rest, x.may_be_nan && y.may_be_nan};
}

Enclosure hull(const Enclosure& x, const Enclosure& y) {
  return {prove::hull(x.exact, y.exact),    prove::hull(x.held, y.held), std::max(x.absolute, y.absolute),
          std::max(x.relative, y.relative), std::max(x.rest, y.rest),    x.may_be_nan || y.may_be_nan};
}

}  // namespace kerneq::rounding
