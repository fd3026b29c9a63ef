#include "instructions/floats.h"

#include <algorithm>
#include <cmath>

#include "generated/random.h"

namespace kerneq::testing {

long double RoundingMode::apply(const std::function<long double()>& compute) const {
  std::fesetround(mode);
  const volatile long double result = compute();
  std::fesetround(FE_TONEAREST);
  return result;
}

long double Format::number(Bits bits) const {
  const Bits magnitude = bits & ones(width - 1);
  const auto exponent = static_cast<int>(magnitude >> fraction);
  const long double significand = (magnitude & ones(fraction)) + (exponent == 0 ? 0 : ones(fraction) + 1);
  long double value = std::ldexp(significand, std::max(exponent, 1) - bias() - fraction);
  if (magnitude >= infinity()) value = magnitude == infinity() ? INFINITY : NAN;
  return (bits >> (width - 1) & 1U) != 0 ? -value : value;
}

Result Format::bits(long double value, RoundingMode rounding) const {
  if (std::isnan(value)) return std::nullopt;
  const Bits sign = Bits{std::signbit(value)} << (width - 1);
  if (std::isinf(value)) return sign | infinity();
  const int exponent = std::max(std::ilogb(value), 1 - bias());
  if (exponent > bias()) {
    const bool stays_finite = rounding.mode == FE_TOWARDZERO || rounding.mode == (sign != 0 ? FE_UPWARD : FE_DOWNWARD);
    return sign | (stays_finite ? infinity() - 1 : infinity());
  }
  const long double units = rounding.apply([&] { return std::nearbyint(std::ldexp(value, fraction - exponent)); });
  // The leading one, and a carry out of the significand, both add to the exponent.
  return sign | ((static_cast<Bits>(exponent + bias() - 1) << fraction) + static_cast<Bits>(std::fabs(units)));
}

Domain Format::short_numbers() const {
  Domain domain{width, {infinity(), bits(-0.0L).value_or(0)}, true};
  for (int halves = -7; halves <= 7; ++halves) domain.values.push_back(bits(halves / 2.0L).value_or(0));
  return domain;
}

Domain Format::domain() const {
  const Bits sign = Bits{1} << (width - 1);
  Domain domain{
      width, {0, sign, 1, ones(fraction) + 1, infinity() - 1, infinity(), sign | infinity(), ones(width - 1)}, true};
  const auto add = [&](long double value) { domain.values.push_back(bits(value).value_or(0)); };
  for (const long double value :
       {1.0L,     -1.0L,   0.5L,     -2.5L,   3.0L,    0.1L,     1.5L,    -0.5L,       255.5L,       -128.5L,
        65520.0L, 0x1p31L, -0x1p31L, 0x1p32L, 0x1p63L, -0x1p63L, 0x1p64L, 1 + 0x1p-8L, 1 + 0x1p-11L, 1 + 0x3p-24L}) {
    add(value);
  }
  Random random(fraction);
  while (domain.values.size() < 200) {
    const auto significand = static_cast<std::int64_t>(random.bits());
    add(std::ldexp(static_cast<long double>(significand), random.between(-70, -50)));
    domain.values.push_back(random.bits() & ones(width));
  }
  return domain;
}

}  // namespace kerneq::testing
