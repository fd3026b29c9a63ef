// The 128 bytes of a tensor map, which describe a tensor and its tiles to the bulk copy instructions.
//
// The driver's own encoding is not published, so this one is ours: whatever makes a map writes it, and the executor
// reads it. Axis 0 is the contiguous one. The enumerations have the values of those of `cuTensorMapEncodeTiled`.
#pragma once

#include <array>
#include <cstdint>

namespace kerneq {

struct TensorMap {
  static constexpr std::uint64_t kSeal = 0x70616d'71656e72U;
  static constexpr unsigned kMostAxes = 5;

  enum class Element : std::uint8_t { u8, u16, u32, i32, u64, i64, f16, f32, f64, bf16, f32_ftz, tf32, tf32_ftz };
  enum class Swizzle : std::uint8_t { none, bytes32, bytes64, bytes128 };

  std::uint64_t address = 0;
  std::uint64_t ignored = 0;                           ///< libraries patch this word for some drivers
  std::uint64_t seal = kSeal;                          ///< tells a map from other bytes
  std::array<std::uint64_t, kMostAxes - 1> strides{};  ///< in bytes, of axes 1 and up
  std::array<std::uint64_t, kMostAxes> extents{};      ///< in elements
  std::array<std::uint16_t, kMostAxes> box{};          ///< the extents of a tile
  std::array<std::uint8_t, kMostAxes> steps{};         ///< between the elements of a tile
  std::uint8_t rank = 0;
  Element element = Element::u8;
  std::uint8_t interleave = 0;
  Swizzle swizzle = Swizzle::none;
  std::uint8_t fills_with_nan = 0;  ///< outside the tensor, in place of zero
  std::array<std::uint8_t, 12> spare{};
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace kerneq
