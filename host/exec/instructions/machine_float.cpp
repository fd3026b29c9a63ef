#include "exec/instructions/machine_float.h"

#include <cmath>
#include <limits>

namespace kerneq::exec {
namespace {

using term::Op;

/// A real result as a `Number`, and the sign of what even that lost.
struct Wide {
  Number value = 0;
  Number lost = 0;
};

/// Knuth's two-sum.
Wide sum(Rounding rounding, Number x, Number y) {
  const Number total = x + y;
  if (total == 0 && rounding == Rounding::down) return {-(-x - y)};
  const Number from_y = total - x;
  return {total, (x - (total - from_y)) + (y - from_y)};
}

Number product_error(Type format, Number x, Number y) { return format == Type::f64 ? std::fma(x, y, -(x * y)) : 0; }

std::optional<Wide> wide_result(Op op, FloatMode mode, Number x, Number y) {
  switch (op) {
    case Op::add: return sum(mode.rounding, x, y);
    case Op::subtract: return sum(mode.rounding, x, -y);
    case Op::multiply: return Wide{x * y, product_error(mode.format, x, y)};
    case Op::divide: return Wide{x / y, std::isinf(y) ? 0 : std::fma(-(x / y), y, x) / y};
    case Op::sqrt: return Wide{std::sqrt(x), std::fma(-std::sqrt(x), std::sqrt(x), x)};
    case Op::negate: return Wide{-x};
    case Op::abs: return Wide{std::fabs(x)};
    case Op::max: return Wide{x == y ? (std::signbit(x) ? y : x) : std::fmax(x, y)};
    case Op::min: return Wide{x == y ? (std::signbit(x) ? x : y) : std::fmin(x, y)};
    case Op::exp2: return x == std::floor(x) && std::fabs(x) < 100 ? std::optional(Wide{std::exp2(x)}) : std::nullopt;
    case Op::log2: {
      int exponent = 0;
      return std::frexp(x, &exponent) == 0.5L ? std::optional(Wide{static_cast<Number>(exponent - 1)}) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

std::optional<MachineResult> round_once(FloatMode mode, Wide wide) {
  if (!std::isfinite(wide.value)) return MachineResult{encode(mode.format, wide.value), true};
  // Rounding to odd first makes the second rounding the only one that counts (Boldo and Melquiond).
  if (int exponent = 0; wide.lost != 0) {
    const Number significand = std::ldexp(std::frexp(wide.value, &exponent), std::numeric_limits<Number>::digits);
    if (std::fmod(significand, 2) == 0)
      wide.value = std::nextafter(wide.value, wide.lost * std::numeric_limits<Number>::infinity());
  }
  const std::uint64_t bits = encode(mode.format, wide.value, mode.rounding);
  const bool exact = wide.lost == 0 && decode(mode.format, bits) == wide.value;
  return exact || !mode.approximate ? std::optional(MachineResult{bits, exact}) : std::nullopt;
}

}  // namespace

std::optional<MachineResult> machine_result(Op op, FloatMode mode, Number x, Number y) {
  const auto wide = wide_result(op, mode, x, y);
  return wide ? round_once(mode, *wide) : std::nullopt;
}

std::optional<MachineResult> machine_multiply_add(FloatMode mode, Number x, Number y, Number z) {
  if (!std::isfinite(x * y + z) || product_error(mode.format, x, y) == 0)
    return round_once(mode, sum(mode.rounding, x * y, z));
  if (mode.rounding != Rounding::nearest) return std::nullopt;
  const double result = std::fma(static_cast<double>(x), static_cast<double>(y), static_cast<double>(z));
  return MachineResult{encode(mode.format, result), false};
}

}  // namespace kerneq::exec
