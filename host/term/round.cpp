#include "term/round.h"

#include <algorithm>
#include <cmath>

#include "base/microscaling.h"

namespace kerneq::term {

int least_exponent(Type format) {
  return format == kUe8m0 ? -127 : 2 - (1 << (encoded_bits(format) - precision(format) - 1));
}

Number round_as(Stamp stamp, Number x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const int least = least_exponent(stamp.format);
  if (stamp.accuracy != Accuracy::exact) {
    const int unit = std::max(std::ilogb(x), least) + 1 - precision(stamp.format);
    x = std::ldexp(round_to_integer(std::ldexp(x, -unit), stamp.rounding), unit);
  }
  return stamp.flushes && std::ilogb(x) < least ? std::copysign(Number{0}, x) : x;
}

std::optional<RoundingError> error_of(Stamp stamp) {
  // `__expf` loses 1.3 ulps for each unit of its argument, which is below 89 in size wherever the result is normal.
  constexpr Number kUlpsOfFastExp = 116;
  const int least = least_exponent(stamp.format);
  const Number flushed = stamp.flushes ? std::ldexp(Number{1}, least) : 0;
  const auto within = [&](Number ulps, Type format, Number floor = 0) {
    const Number relative = std::ldexp(ulps, 1 - precision(format));
    // The sum is rounded up where a floor swamps the rest.
    return RoundingError{relative, std::ldexp(relative, least) + flushed + floor * (1 + 0x1p-60L), floor == 0};
  };
  switch (stamp.accuracy) {
    case Accuracy::exact: return within(0, stamp.format);
    case Accuracy::rounded:
    case Accuracy::fusable: return within(stamp.rounding == Rounding::nearest ? 0.5 : 1, stamp.format);
    case Accuracy::tf32: return within(1, Type::f16);
    case Accuracy::approximate:
      return within(stamp.ulps + 0.5, stamp.format, stamp.floor == 0 ? 0 : std::ldexp(1.0, -stamp.floor));
    case Accuracy::fast_exp: return within(stamp.ulps + 0.5 + kUlpsOfFastExp, stamp.format);
    case Accuracy::fast_sine:
    case Accuracy::undocumented:
    case Accuracy::matrix:
    case Accuracy::atomic: break;
  }
  return std::nullopt;
}

}  // namespace kerneq::term
