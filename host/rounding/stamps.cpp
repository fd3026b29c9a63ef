#include "rounding/stamps.h"

#include <numbers>

#include "rounding/arithmetic.h"
#include "rounding/formats.h"
#include "term/round.h"

namespace kerneq::rounding {
namespace {

using term::Accuracy;

struct Slack {
  double ulps = 0;
  double floor = 0;  ///< an absolute error besides
};

Slack slack_of(term::Stamp stamp, const Interval& result, double argument) {
  switch (stamp.accuracy) {
    case Accuracy::exact: return {};
    case Accuracy::rounded:
    case Accuracy::fusable: return {stamp.rounding == Rounding::nearest ? 0.5 : 1};
    case Accuracy::tf32: return {1};
    case Accuracy::approximate: return {stamp.ulps + 0.5, stamp.floor == 0 ? 0 : std::ldexp(1.0, -stamp.floor)};
    case Accuracy::fast_exp: {
      const Interval in_range = prove::meet(result, {least_normal(stamp.format), kUnbounded});
      return {stamp.ulps + 0.5 + 1.3 * (in_range.low > in_range.high ? 88 : most(logarithm(in_range)))};
    }
    case Accuracy::fast_sine:
      if (argument <= 100 * std::numbers::pi) return {0.5, argument <= 2 * std::numbers::pi ? 0x1p-20 : 0x1p-14};
      [[fallthrough]];
    default: return {kUnbounded};
  }
}

/// An end beyond the format's range may be an infinity, and is at least its largest number.
Enclosure within_format(Enclosure x, Type format) {
  const auto largest = static_cast<double>(highest(format));
  if (most(x.held) > largest) {
    x.held = {x.held.low < -largest ? -kUnbounded : std::min(x.held.low, largest),
              x.held.high > largest ? kUnbounded : std::max(x.held.high, -largest)};
    x.absolute = x.rest = kUnbounded;
    x.may_be_nan |= !has_infinity(format);
  }
  x.tighten();
  return x;
}

}  // namespace

Enclosure after(term::Stamp stamp, const Enclosure& x, double argument) {
  const Type format = stamp.format;
  const auto [ulps, floor] = slack_of(stamp, x.held, argument);
  if (std::isinf(ulps)) return {.exact = x.exact};
  // A directed rounding may stop at the largest number, however far beyond it the value is.
  if (ulps != 0 && stamp.rounding != Rounding::nearest && most(x.held) > highest(format)) return {.exact = x.exact};
  const int bits = precision(stamp.accuracy == Accuracy::tf32 ? Type::f16 : format);
  const bool is_ieee = term::is_ieee(stamp);
  const double relative = std::ldexp(ulps, 1 - bits);
  const bool may_be_tiny = least(x.held) * (1 - relative) < least_normal(format) && most(x.held) > 0;
  const double flushed = may_be_tiny && stamp.flushes ? least_normal(format) : 0;
  const double rest = floor + flushed + (may_be_tiny ? ulps * spacing(format, bits, 0) : 0);
  const double size = most(x.held) * (is_ieee ? 1 : 1 + relative);
  const double absolute = times(ulps, spacing(format, bits, size)) + floor + flushed;

  Interval held = x.held;
  if (!is_ieee) {
    held = held * (Interval::of(1) + Interval{-relative, relative}) + Interval{-rest, rest};
    if (floor == 0 && x.held.nonnegative()) held.low = std::max(held.low, 0.0);
  } else if (stamp.accuracy != Accuracy::exact) {
    const auto end = [&](double value) {
      const Number near = round_to(format, value, stamp.rounding);
      return std::isnan(near) ? value : static_cast<double>(near);
    };
    const Interval rounded{end(held.low), end(held.high)};
    held = stamp.accuracy == Accuracy::fusable ? prove::hull(held, rounded) : rounded;
  }
  if (flushed != 0) held = prove::hull(held, Interval::of(0));
  held.excludes_zero = false;
  const Enclosure result{x.exact,
                         held,
                         x.absolute + absolute,
                         x.relative + relative * (1 + x.relative),
                         x.rest * (1 + relative) + rest,
                         x.may_be_nan};
  return ulps == 0 && flushed == 0 ? x : within_format(result, format);
}

Enclosure after_sum(term::Stamp stamp, std::span<const Enclosure> addends) {
  Enclosure sum = Enclosure::exactly(Interval::of(0));
  double rising = 0;
  double falling = 0;
  for (const Enclosure& addend : addends) {
    sum = sum + addend;
    rising += std::max(addend.held.high, 0.0);
    falling += std::max(-addend.held.low, 0.0);
  }
  // No addend and no partial sum is larger than this, in any order.
  const double largest = std::max(rising, falling);
  const bool is_matrix = stamp.accuracy == Accuracy::matrix;
  const int bits = is_matrix ? stamp.ulps : precision(stamp.format);
  const double ulps = is_matrix ? static_cast<double>(addends.size() + 2) : static_cast<double>(addends.size()) / 2;
  const double growth = std::expm1(std::ldexp(ulps, 1 - bits));
  const double flushed =
      stamp.format == Type::f32 ? 4 * ulps * least_normal(Type::f32) : ulps * spacing(stamp.format, bits, 0);
  const double error = (ulps * spacing(stamp.format, bits, largest * (1 + growth)) + flushed) * (1 + 0x1p-40);
  if (!(largest + error <= highest(stamp.format))) return {.exact = sum.exact};

  const bool has_one_sign = rising == 0 || falling == 0;
  Interval held = sum.held + Interval{-error, error};
  if (falling == 0) held.low = std::max(held.low, 0.0);
  if (has_one_sign)
    held = prove::meet(held, sum.held * Interval{1 - growth * 1.001, 1 + growth * 1.001} + Interval{-flushed, flushed});
  return within_format({sum.exact, held, sum.absolute + error, sum.relative + growth * (1 + sum.relative),
                        has_one_sign ? sum.rest * (1 + growth) + flushed : kUnbounded, sum.may_be_nan},
                       stamp.format);
}

}  // namespace kerneq::rounding
