// The elements and scales of block-scaled products (PTX ISA, "Alternate Floating-Point Data Formats").
//
// A tensor holds them as bytes, so they are not among the enumerators of `Type`, and `is_float` does not count them.
// They are only ever decoded: of the functions in types.h, `type_name`, `precision`, `decode`, `lowest` and `highest`
// take them.
#pragma once

#include "base/types.h"

namespace kerneq {

// These have a sign, and neither infinities nor NaN.
inline constexpr Type kE2m1{16};
inline constexpr Type kE2m3{17};
inline constexpr Type kE3m2{18};
/// 2^(byte - 127), but NaN for 255.
inline constexpr Type kUe8m0{19};
/// An e4m3 whose sign bit must be clear. Terms have e4m3 in its place.
inline constexpr Type kUe4m3{20};

[[nodiscard]] constexpr bool is_microscaling(Type type) { return type >= kE2m1; }
[[nodiscard]] constexpr bool is_sub_byte(Type type) { return type >= kE2m1 && type <= kE3m2; }

/// `bit_size`, for these formats too.
[[nodiscard]] constexpr unsigned encoded_bits(Type type) {
  return type == kE2m1 ? 4 : is_sub_byte(type) ? 6 : bit_size(type);
}

/// Whether the only encodings that are no numbers are NaN.
[[nodiscard]] constexpr bool has_only_nan(Type type) { return type == Type::e4m3 || type == kUe8m0; }

}  // namespace kerneq
