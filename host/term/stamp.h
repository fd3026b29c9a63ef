// What the machine does to an operation's exact result, and where in the source that operation is.
//
// Only a program that is run for bounds or blame has stamps. Each is the second operand of an `Op::stamp`.
#pragma once

#include <cstdint>

#include "base/types.h"

namespace kerneq::term {

enum class Accuracy : std::uint8_t {
  exact,
  rounded,      ///< as IEEE 754 says
  fusable,      ///< likewise, unless the assembler fuses it into an fma
  approximate,  ///< within `ulps`, or within 2^-`floor`
  fast_exp,     ///< within `ulps`, and more for each unit of the result's logarithm
  fast_sine,    ///< within an absolute error that depends on the argument
  undocumented,
  tf32,    ///< cut to 11 bits, in either direction
  matrix,  ///< a sum of products whose addends keep `ulps` bits of the largest
  atomic,  ///< exact itself; the sum that it goes into is rounded in any order
};

struct Stamp {
  static constexpr std::uint32_t kMostLaunches = 1U << 12U;
  static constexpr std::uint32_t kMostLocations = 1U << 20U;

  Accuracy accuracy = Accuracy::exact;
  Type format = Type::f32;
  Rounding rounding = Rounding::nearest;
  bool flushes = false;  ///< whether a subnormal result becomes 0
  std::uint8_t floor = 0;
  std::uint16_t ulps = 0;
  std::uint32_t launch = 0;
  std::uint32_t location = 0;  ///< in the launch's kernel

  [[nodiscard]] std::uint64_t bits() const {
    const auto at = [](auto field, unsigned first) { return static_cast<std::uint64_t>(field) << first; };
    return at(accuracy, 0) | at(format, 4) | at(rounding, 8) | at(flushes, 10) | at(floor, 11) | at(ulps, 16) |
           at(launch, 32) | at(location, 44);
  }
  [[nodiscard]] static Stamp of(std::uint64_t bits) {
    const auto at = [&](unsigned first, unsigned width) {
      return static_cast<std::uint32_t>(bits >> first & low_mask(width));
    };
    return {static_cast<Accuracy>(at(0, 4)),
            static_cast<Type>(at(4, 4)),
            static_cast<Rounding>(at(8, 2)),
            at(10, 1) != 0,
            static_cast<std::uint8_t>(at(11, 5)),
            static_cast<std::uint16_t>(at(16, 16)),
            at(32, 12),
            at(44, 20)};
  }
};

}  // namespace kerneq::term
