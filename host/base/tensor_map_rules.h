// Which tensor maps the driver agrees to make, as the documentation of `cuTensorMapEncodeTiled` has it.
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

/// The first rule that the map breaks, or null.
[[nodiscard]] constexpr const char* broken_rule(const TensorMap& map) {
  constexpr std::array<unsigned, 13> kElementBytes{1, 2, 4, 4, 8, 8, 2, 4, 8, 2, 4, 4, 4};
  if (map.rank < 1 || map.rank > TensorMap::kMostAxes) return "it must have one to five axes";
  if (map.interleave != 0 && map.rank < 3) return "an interleaved tensor must have at least three axes";
  if (map.interleave == 2 && map.swizzle != TensorMap::Swizzle::bytes32) {
    return "an interleave of 32 bytes needs a swizzle of 32 bytes";
  }
  const unsigned unit = map.interleave == 2 ? 32 : 16;
  if (map.address % unit != 0) return "its address must be a multiple of 16 bytes, or of the interleave";
  for (unsigned axis = 0; axis < map.rank; ++axis) {
    if (map.extents[axis] < 1 || map.extents[axis] > std::uint64_t{1} << 32U) return "each extent must be 1 to 2^32";
    if (map.box[axis] < 1 || map.box[axis] > 256) return "each extent of its box must be 1 to 256";
    if (map.steps[axis] < 1 || map.steps[axis] > 8) return "each step must be 1 to 8";
    if (axis > 0 && (map.strides[axis - 1] % unit != 0 || map.strides[axis - 1] >> 40U != 0)) {
      return "each stride must be below 2^40 bytes, and a multiple of 16 bytes, or of the interleave";
    }
  }
  const unsigned row = map.box[0] * kElementBytes.at(static_cast<std::size_t>(map.element));
  if (map.interleave == 0 && row % 16 != 0) return "a row of its box must be a multiple of 16 bytes";
  if (map.interleave == 0 && map.swizzle != TensorMap::Swizzle::none &&
      row > 16U << static_cast<unsigned>(map.swizzle)) {
    return "a row of its box must be no longer than the swizzle";
  }
  if (map.fills_with_nan != 0 && map.element < TensorMap::Element::f16) return "only floats can be filled with NaN";
  return nullptr;
}

}  // namespace kerneq
