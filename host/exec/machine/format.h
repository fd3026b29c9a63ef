// The float formats as the machine holds them. A double holds every value of each, so arithmetic is done on doubles.
//
// NaN is the GPU's: all ones but the sign, except in f64, which keeps what the operation gave.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

#include "base/types.h"

namespace kerneq::exec {

class FloatFormat {
 public:
  explicit FloatFormat(Type type)
      : type_(type),
        fraction_bits_(precision(type) - 1),
        sign_(std::uint64_t{1} << (bit_size(type) - 1)),
        infinity_(encode(type, std::numeric_limits<Number>::infinity())),
        least_(static_cast<double>(decode(type, 1))),
        least_normal_(std::ldexp(least_, static_cast<int>(fraction_bits_))),
        epsilon_(std::ldexp(1.0, -static_cast<int>(fraction_bits_))),
        rebias_((std::bit_cast<std::uint64_t>(least_normal_) >> dropped_bits()) -
                (std::uint64_t{1} << fraction_bits_)) {}

  [[nodiscard]] Type type() const { return type_; }
  [[nodiscard]] std::uint64_t sign() const { return sign_; }
  /// At least the distance from a normal value of this size to the next.
  [[nodiscard]] double ulp(double magnitude) const { return magnitude * epsilon_; }

  [[nodiscard]] double value(std::uint64_t bits) const {
    if (type_ == Type::f64) return std::bit_cast<double>(bits);
    const std::uint64_t magnitude = bits & (sign_ - 1);
    if (magnitude >= infinity_) return static_cast<double>(decode(type_, bits));
    const double size = magnitude >> fraction_bits_ == 0
                            ? static_cast<double>(magnitude) * least_
                            : std::bit_cast<double>((magnitude + rebias_) << dropped_bits());
    return (bits & sign_) != 0 ? -size : size;
  }

  [[nodiscard]] std::uint64_t bits(double value, Rounding rounding = Rounding::nearest) const {
    if (type_ == Type::f64) return std::bit_cast<std::uint64_t>(value);
    if (rounding != Rounding::nearest || std::isnan(value)) return encode(type_, value, rounding);
    const double size = std::fabs(value);
    const std::uint64_t sign = std::signbit(value) ? sign_ : 0;
    if (size < least_normal_) return sign | static_cast<std::uint64_t>(std::rint(size / least_));
    // Adding just under half a unit, or just half if the kept part is odd, rounds ties to even.
    const auto wide = std::bit_cast<std::uint64_t>(size);
    const std::uint64_t kept = (wide + low_mask(dropped_bits() - 1) + (wide >> dropped_bits() & 1U)) >> dropped_bits();
    return sign | std::min(kept - rebias_, infinity_);
  }

  /// `.ftz`: a subnormal becomes the zero of its sign.
  [[nodiscard]] std::uint64_t flushed(std::uint64_t bits) const {
    return (bits & (sign_ - 1)) >> fraction_bits_ == 0 ? bits & sign_ : bits;
  }

 private:
  [[nodiscard]] unsigned dropped_bits() const { return std::numeric_limits<double>::digits - 1 - fraction_bits_; }

  Type type_;
  unsigned fraction_bits_;
  std::uint64_t sign_;
  std::uint64_t infinity_;  ///< or the NaN that takes its place
  double least_;
  double least_normal_;
  double epsilon_;
  std::uint64_t rebias_;  ///< from this format's field of the exponent to a double's
};

/// As `max` and `min` of PTX: NaN loses, and -0 is less than +0.
[[nodiscard]] inline double machine_max(double x, double y) {
  return x > y || std::isnan(y) || (x == y && std::signbit(y)) ? x : y;
}
[[nodiscard]] inline double machine_min(double x, double y) {
  return x < y || std::isnan(y) || (x == y && std::signbit(x)) ? x : y;
}

}  // namespace kerneq::exec
