// The element types as machine formats: their sizes, ranges and encodings.
#pragma once

#include <cstdint>
#include <string_view>

#include "kerneq/spec.h"

namespace kerneq {

[[nodiscard]] constexpr bool is_fp8(Type type) { return type == Type::e4m3 || type == Type::e5m2; }
[[nodiscard]] constexpr bool is_float(Type type) { return type <= Type::bf16 || is_fp8(type); }
/// e4m3 spends its highest exponent on finite values, and on one NaN of each sign.
[[nodiscard]] constexpr bool has_infinity(Type type) { return is_float(type) && type != Type::e4m3; }
[[nodiscard]] constexpr bool is_signed_integer(Type type) { return type >= Type::i64 && type <= Type::i8; }

[[nodiscard]] constexpr unsigned byte_size(Type type) {
  switch (type) {
    case Type::f64:
    case Type::i64:
    case Type::u64: return 8;
    case Type::f32:
    case Type::i32:
    case Type::u32: return 4;
    case Type::f16:
    case Type::bf16:
    case Type::i16:
    case Type::u16: return 2;
    default: return 1;
  }
}

[[nodiscard]] constexpr unsigned bit_size(Type type) { return 8 * byte_size(type); }

/// The low `width` bits, for a width of 0 to 64.
[[nodiscard]] constexpr std::uint64_t low_mask(unsigned width) {
  return width >= 64 ? ~std::uint64_t{0} : (std::uint64_t{1} << width) - 1;
}

[[nodiscard]] constexpr std::int64_t sign_extend(std::uint64_t bits, unsigned width) {
  return static_cast<std::int64_t>(bits << (64 - width)) >> (64 - width);
}

enum class Rounding : std::uint8_t { nearest, down, up, toward_zero };

/// The name in a check file.
[[nodiscard]] std::string_view type_name(Type type);

/// The bits of a float type's significand, with the implicit one.
[[nodiscard]] int precision(Type type);

/// The least and the greatest finite value.
[[nodiscard]] Number lowest(Type type);
[[nodiscard]] Number highest(Type type);

/// The value that the low bits encode.
[[nodiscard]] Number decode(Type type, std::uint64_t bits);

/// The encoding of `value`, rounded. Floats overflow as IEEE 754 says, with NaN in place of an infinity that the type
/// lacks; integers saturate, and take NaN for 0.
[[nodiscard]] std::uint64_t encode(Type type, Number value, Rounding rounding = Rounding::nearest);

/// The value that `encode` gives, except that an overflow is infinite in every float type.
[[nodiscard]] Number round_to(Type type, Number value, Rounding rounding = Rounding::nearest);

[[nodiscard]] Number round_to_integer(Number value, Rounding rounding);

}  // namespace kerneq
