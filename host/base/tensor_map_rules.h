// Which tensor maps the driver agrees to make, as the documentation of `cuTensorMapEncodeTiled` and
// `cuTensorMapEncodeIm2col` has it.
//
// The stand-in for the CUDA runtime is compiled with this header too, so it uses nothing but the standard library.
#pragma once

#include <algorithm>
#include <limits>

#include "base/tensor_map.h"

namespace kerneq {

/// For filling in a map's narrow members: a value that is too large stays so.
template <class Narrow>
[[nodiscard]] constexpr Narrow saturated(std::uint64_t value) {
  return static_cast<Narrow>(std::min<std::uint64_t>(value, std::numeric_limits<Narrow>::max()));
}

inline constexpr const char* kCornerRule = "a corner must fit in 16, 8 or 5 bits, for one, two or three axes of space";

/// For a map that has its rank. Returns false if it breaks `kCornerRule`.
[[nodiscard]] constexpr bool set_corners(TensorMap& map, unsigned axis, std::int64_t lower, std::int64_t upper) {
  const auto field = [&](std::int64_t offset) {
    return (static_cast<unsigned>(offset) & ((1U << map.corner_bits()) - 1)) << (map.corner_bits() * (axis - 1));
  };
  map.lower_corner |= field(lower);
  map.upper_corner |= field(upper);
  return map.corner(map.lower_corner, axis) == lower && map.corner(map.upper_corner, axis) == upper;
}

[[nodiscard]] constexpr const char* broken_rule_of_box(const TensorMap& map) {
  if (map.is_im2col == 0) {
    const auto fits = [](unsigned extent) { return extent >= 1 && extent <= 256; };
    return std::all_of(map.box.begin(), map.box.begin() + map.rank, fits) ? nullptr
                                                                          : "each extent of its box must be 1 to 256";
  }
  if (map.rank < 3) return "an im2col map must have three to five axes";
  if (map.box[0] < 1 || map.box[0] > 256 || map.box[1] < 1 || map.box[1] > 1024)
    return "an im2col map must take 1 to 1024 pixels, and 1 to 256 channels of each";
  for (unsigned axis = 1; axis + 1 < map.rank; ++axis) {
    if (static_cast<std::int64_t>(map.extents[axis]) + map.corner(map.upper_corner, axis) <=
        map.corner(map.lower_corner, axis))
      return "its bounding box must not be empty";
  }
  return nullptr;
}

[[nodiscard]] constexpr const char* broken_rule_of_packing(const TensorMap& map) {
  if (map.element == TensorMap::Element::b4 && map.extents[0] % 2 != 0)
    return "a row of 4-bit values must fill whole bytes";
  if (!map.is_padded()) return nullptr;
  if (map.box[0] != 128 || map.extents[0] % 128 != 0)
    return "with padding, a row of its box must have 128 values, and a row of its tensor a multiple of that";
  if (map.swizzle != TensorMap::Swizzle::none && map.swizzle != TensorMap::Swizzle::bytes128)
    return "with padding, its swizzle must be of 128 bytes, or none";
  return nullptr;
}

/// The first rule that the map breaks, or null.
[[nodiscard]] constexpr const char* broken_rule(const TensorMap& map) {
  if (map.rank < 1 || map.rank > TensorMap::kMostAxes) return "it must have one to five axes";
  if (map.interleave != 0 && map.rank < 3) return "an interleaved tensor must have at least three axes";
  if (map.interleave == 2 && map.swizzle != TensorMap::Swizzle::bytes32) {
    return "an interleave of 32 bytes needs a swizzle of 32 bytes";
  }
  const unsigned unit = map.interleave == 2 || map.is_padded() ? 32 : 16;
  if (map.address % unit != 0)
    return "its address must be a multiple of 16 bytes, or of 32 with that interleave or with padding";
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    if (map.extents[axis] < 1 || map.extents[axis] > std::uint64_t{1} << 32U) return "each extent must be 1 to 2^32";
    if (map.steps[axis] < 1 || map.steps[axis] > 8) return "each step must be 1 to 8";
    if (axis > 0 && (map.strides[axis - 1] % unit != 0 || map.strides[axis - 1] >> 40U != 0)) {
      return "each stride must be below 2^40 bytes, and a multiple of 16 bytes, or of 32 with that interleave or with "
             "padding";
    }
  }
  if (const char* rule = broken_rule_of_box(map)) return rule;
  if (const char* rule = broken_rule_of_packing(map)) return rule;
  const unsigned row = map.row_bytes();
  if (map.interleave == 0 && map.box[0] * map.element_bits() % 128 != 0)
    return "a row of its box must be a multiple of 16 bytes";
  if (map.interleave == 0 && map.swizzle != TensorMap::Swizzle::none &&
      row > 16U << static_cast<unsigned>(map.swizzle)) {
    return "a row of its box must be no longer than the swizzle";
  }
  if (map.atomicity != TensorMap::Atomicity::bytes16 && map.swizzle != TensorMap::Swizzle::bytes128)
    return "only a swizzle of 128 bytes has an atomicity";
  if (map.fills_with_nan != 0 && (map.element < TensorMap::Element::f16 || map.element > TensorMap::Element::tf32_ftz))
    return "only floats can be filled with NaN";
  return nullptr;
}

}  // namespace kerneq
