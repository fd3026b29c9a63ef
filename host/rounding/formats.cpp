#include "rounding/formats.h"

#include <algorithm>
#include <cmath>

namespace kerneq::rounding {

double least_normal(Type format) {
  switch (format) {
    case Type::f64: return 0x1p-1022;
    case Type::f16:
    case Type::e5m2: return 0x1p-14;
    case Type::e4m3: return 0x1p-6;
    default: return 0x1p-126;
  }
}

double spacing(Type format, int bits, double size) {
  if (!std::isfinite(size)) return size;
  return std::ldexp(1.0, std::ilogb(std::max(std::nextafter(size, 0), least_normal(format))) + 1 - bits);
}

Number admitted(const Tensor& tensor, Number wish) {
  const auto within = [&](const Bound& bound, Rounding inwards) {
    const Number towards = inwards == Rounding::up ? INFINITY : -INFINITY;
    const Number end = bound.exclusive ? std::nextafter(bound.value, towards) : bound.value;
    return round_to(tensor.type, std::clamp(end, lowest(tensor.type), highest(tensor.type)), inwards);
  };
  Number value = round_to(tensor.type, std::clamp(wish, lowest(tensor.type), highest(tensor.type)));
  if (tensor.lower && value <= tensor.lower->value) value = within(*tensor.lower, Rounding::up);
  if (tensor.upper && value >= tensor.upper->value) value = within(*tensor.upper, Rounding::down);
  return value;
}

}  // namespace kerneq::rounding
