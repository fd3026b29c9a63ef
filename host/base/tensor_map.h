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

  /// The last three are packed. A group of 16 of those that are padded takes 16 bytes of shared memory.
  enum class Element : std::uint8_t {
    u8,
    u16,
    u32,
    i32,
    u64,
    i64,
    f16,
    f32,
    f64,
    bf16,
    f32_ftz,
    tf32,
    tf32_ftz,
    b4,
    b4_padded,
    b6_padded
  };
  enum class Swizzle : std::uint8_t { none, bytes32, bytes64, bytes128 };
  /// What a swizzle of 128 bytes keeps together.
  enum class Atomicity : std::uint8_t { bytes16, bytes32, bytes32_flipped, bytes64 };

  [[nodiscard]] constexpr unsigned element_bits() const {
    constexpr std::array<unsigned, 16> kBits{8, 16, 32, 32, 64, 64, 16, 32, 64, 16, 32, 32, 32, 4, 4, 6};
    return kBits.at(static_cast<std::size_t>(element));
  }
  [[nodiscard]] constexpr bool is_padded() const { return element >= Element::b4_padded; }
  /// In shared memory.
  [[nodiscard]] constexpr unsigned row_bytes() const { return is_padded() ? box[0] : box[0] * element_bits() / 8; }

  /// An im2col map's axes are the channels, one to three of space, and the images. Those of space share the bits of a
  /// corner of the bounding box.
  [[nodiscard]] constexpr unsigned corner_bits() const { return rank > 2 ? 16 / (rank - 2) : 16; }
  [[nodiscard]] constexpr int corner(std::uint16_t packed, unsigned axis) const {
    const unsigned sign = 1U << (corner_bits() - 1);
    const unsigned field = static_cast<unsigned>(packed) >> (corner_bits() * (axis - 1)) & (2 * sign - 1);
    return static_cast<int>(field ^ sign) - static_cast<int>(sign);
  }

  std::uint64_t address = 0;
  std::uint64_t ignored = 0;                           ///< libraries patch this word for some drivers
  std::uint64_t seal = kSeal;                          ///< tells a map from other bytes
  std::array<std::uint64_t, kMostAxes - 1> strides{};  ///< in bytes, of axes 1 and up
  std::array<std::uint64_t, kMostAxes> extents{};      ///< in elements
  std::array<std::uint16_t, kMostAxes> box{};          ///< the extents of a tile; for im2col, its channels and pixels
  std::array<std::uint8_t, kMostAxes> steps{};         ///< between the elements of a tile
  std::uint8_t rank = 0;
  Element element = Element::u8;
  std::uint8_t interleave = 0;
  Swizzle swizzle = Swizzle::none;
  std::uint8_t fills_with_nan = 0;  ///< outside the tensor, in place of zero
  Atomicity atomicity = Atomicity::bytes16;
  std::uint8_t is_im2col = 0;
  std::uint16_t lower_corner = 0;  ///< from the first pixel
  std::uint16_t upper_corner = 0;  ///< from the last
  std::array<std::uint8_t, 6> spare{};
};
static_assert(sizeof(TensorMap) == 128);

}  // namespace kerneq
