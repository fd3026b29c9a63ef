#include "decide/exact/domain.h"
#include "term/interval.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kerneq::exact {

Domain::Domain(const Tensor& tensor) : type_(tensor.type), least_(lowest(type_)), greatest_(highest(type_)) {
  if (tensor.lower && tensor.lower->value >= lowest(type_)) least_ = inside(*tensor.lower, 1);
  if (tensor.upper && tensor.upper->value <= highest(type_)) greatest_ = inside(*tensor.upper, -1);
}

Number Domain::inside(const Bound& bound, int direction) const {
  const Number held = round_to(type_, bound.value, direction > 0 ? Rounding::up : Rounding::down);
  if (direction * held < direction * bound.value) return direction * std::numeric_limits<Number>::infinity();
  if (held == bound.value && (bound.exclusive || !term::is_exact_decimal(bound.value))) return step(held, direction);
  return held + 0;
}

Number Domain::step(Number held, int direction) const {
  if (!is_float(type_)) return held + direction;
  const Number beyond = std::nextafter(held, direction * std::numeric_limits<Number>::infinity());
  return round_to(type_, beyond, direction > 0 ? Rounding::up : Rounding::down) + 0;
}

Number Domain::nearest(Number value) const {
  const Number within = std::min(std::max(std::isnan(value) ? 0 : value, least_), greatest_);
  // Adding 0 turns -0 into 0.
  if (type_ == Type::f32) return static_cast<Number>(static_cast<float>(within)) + 0;
  return round_to(type_, within) + 0;
}

Number Domain::next(Number member, int direction) const { return nearest(step(member, direction)); }

Number Domain::plain(Number value) const {
  const Number near = nearest(value);
  if ((value >= least_ && value <= greatest_) || 16 * near == std::trunc(16 * near)) return near;
  for (int fraction_bits = 0; fraction_bits < 64; ++fraction_bits) {
    const Number scaled = std::ldexp(near, fraction_bits);
    const Number short_one = std::ldexp(value < least_ ? std::ceil(scaled) : std::floor(scaled), -fraction_bits);
    if (short_one != 0 && contains(short_one)) return short_one;
  }
  return near;
}

}  // namespace kerneq::exact
