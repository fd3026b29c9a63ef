#include "base/types.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

#include "base/microscaling.h"

namespace kerneq {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64, "a Number must hold every 64-bit integer");

struct Layout {
  int fraction_bits;
  int bias;
  std::uint64_t sign;
  std::uint64_t infinity;  ///< or whatever follows the finite values in its place
};

std::size_t place_of(Type microscaling) {
  return static_cast<std::size_t>(microscaling) - static_cast<std::size_t>(kE2m1);
}

Layout layout(Type type) {
  const int fraction_bits = precision(type) - 1;
  const unsigned exponent_bits = encoded_bits(type) - 1 - fraction_bits;
  const std::uint64_t sign = std::uint64_t{1} << (encoded_bits(type) - 1);
  const std::uint64_t past_finite = is_sub_byte(type) ? sign : sign - 1;
  return {fraction_bits, (1 << (exponent_bits - 1)) - 1, sign,
          has_infinity(type) ? low_mask(exponent_bits) << fraction_bits : past_finite};
}

std::uint64_t encode_float(Type type, Number value, Rounding rounding) {
  const Layout format = layout(type);
  if (std::isnan(value)) return format.sign - 1;
  const std::uint64_t sign = std::signbit(value) ? format.sign : 0;
  if (std::isinf(value)) return sign | format.infinity;
  if (value == 0) return sign;
  const int exponent = std::max(std::ilogb(value), 1 - format.bias);
  if (exponent <= format.bias + 1) {
    const Number units = std::fabs(round_to_integer(std::ldexp(value, format.fraction_bits - exponent), rounding));
    // The implicit bit, and a carry out of the significand, each add one to the exponent's field.
    const auto field = static_cast<std::uint64_t>(exponent + format.bias - 1);
    const std::uint64_t magnitude = (field << format.fraction_bits) + static_cast<std::uint64_t>(units);
    if (magnitude < format.infinity) return sign | magnitude;
  }
  const bool away = rounding == Rounding::nearest || rounding == (sign != 0 ? Rounding::down : Rounding::up);
  return sign | (away ? format.infinity : format.infinity - 1);
}

}  // namespace

std::string_view type_name(Type type) {
  if (is_microscaling(type)) return std::array{"e2m1", "e2m3", "e3m2", "ue8m0", "ue4m3"}.at(place_of(type));
  constexpr std::array kNames{"f64", "f32", "f16", "bf16", "i64",  "i32",  "i16", "i8",
                              "u64", "u32", "u16", "u8",   "bool", "e4m3", "e5m2"};
  return kNames.at(static_cast<std::size_t>(type));
}

int precision(Type type) {
  if (is_microscaling(type)) return std::array{2, 4, 3, 1, 4}.at(place_of(type));
  if (is_fp8(type)) return type == Type::e4m3 ? 4 : 3;
  constexpr std::array kBits{53, 24, 11, 8};
  return kBits.at(static_cast<std::size_t>(type));
}

Number lowest(Type type) {
  if (is_float(type) || is_sub_byte(type)) return -highest(type);
  if (type == kUe8m0) return decode(type, 0);
  return is_signed_integer(type) ? -highest(type) - 1 : 0;
}

Number highest(Type type) {
  if (type == kUe8m0) return decode(type, 254);
  if (is_float(type) || is_microscaling(type)) return decode(type, layout(type).infinity - 1);
  if (type == Type::boolean) return 1;
  return static_cast<Number>(low_mask(bit_size(type) - (is_signed_integer(type) ? 1 : 0)));
}

Number decode(Type type, std::uint64_t bits) {
  if (type == Type::f64) return std::bit_cast<double>(bits);
  if (type == Type::f32) return std::bit_cast<float>(static_cast<std::uint32_t>(bits));
  if (type == Type::bf16) return decode(Type::f32, bits << 16U);
  if (is_signed_integer(type)) return static_cast<Number>(sign_extend(bits, bit_size(type)));
  if (type == kUe8m0) {
    const auto byte = static_cast<std::uint8_t>(bits);
    return byte == 255 ? std::numeric_limits<Number>::quiet_NaN() : std::ldexp(1.0L, byte - 127);
  }
  if (!is_float(type) && !is_microscaling(type)) return static_cast<Number>(bits & low_mask(bit_size(type)));

  const Layout format = layout(type);
  const std::uint64_t magnitude = bits & (format.sign - 1);
  if (magnitude > format.infinity || (magnitude == format.infinity && !has_infinity(type)))
    return std::numeric_limits<Number>::quiet_NaN();
  const Number sign = (bits & format.sign) != 0 ? -1 : 1;
  if (magnitude == format.infinity) return sign * std::numeric_limits<Number>::infinity();
  const int field = std::max(1, static_cast<int>(magnitude >> format.fraction_bits));
  const std::uint64_t units = magnitude - (static_cast<std::uint64_t>(field - 1) << format.fraction_bits);
  return sign * std::ldexp(static_cast<Number>(units), field - format.bias - format.fraction_bits);
}

std::uint64_t encode(Type type, Number value, Rounding rounding) {
  if (is_float(type)) return encode_float(type, value, rounding);
  if (std::isnan(value)) return 0;
  const Number whole = std::clamp(round_to_integer(value, rounding), lowest(type), highest(type));
  const auto bits =
      whole < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(whole)) : static_cast<std::uint64_t>(whole);
  return bits & low_mask(bit_size(type));
}

Number round_to(Type type, Number value, Rounding rounding) {
  const Number held = decode(type, encode(type, value, rounding));
  return std::isnan(held) ? value * std::numeric_limits<Number>::infinity() : held;
}

Number round_to_integer(Number value, Rounding rounding) {
  switch (rounding) {
    case Rounding::down: return std::floor(value);
    case Rounding::up: return std::ceil(value);
    case Rounding::toward_zero: return std::trunc(value);
    default: return std::rint(value);
  }
}

}  // namespace kerneq
