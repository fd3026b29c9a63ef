// The float formats of PTX, worked out from their sizes, and rounding by this machine's own rounding modes.
#pragma once

#include <cfenv>

#include "instructions/samples.h"

namespace kerneq::testing {

struct RoundingMode {
  const char* name;
  int mode;

  /// `compute()` in this mode.
  [[nodiscard]] long double apply(const std::function<long double()>& compute) const;
};

inline constexpr RoundingMode kNearest{"rn", FE_TONEAREST};
inline constexpr RoundingMode kTowardZero{"rz", FE_TOWARDZERO};
inline constexpr std::array kRoundingModes{kNearest, kTowardZero, RoundingMode{"rm", FE_DOWNWARD},
                                           RoundingMode{"rp", FE_UPWARD}};

struct Format {
  const char* name;
  unsigned width;
  int fraction;  ///< stored bits of the significand

  [[nodiscard]] int bias() const { return static_cast<int>(ones(width - fraction - 2)); }
  [[nodiscard]] Bits infinity() const { return ones(width - 1) & ~ones(fraction); }
  [[nodiscard]] long double number(Bits bits) const;
  /// None for NaN, whose bits are left open.
  [[nodiscard]] Result bits(long double value, RoundingMode rounding = kNearest) const;
  [[nodiscard]] Domain domain() const;
  /// Numbers whose sums and products need no rounding in any format. A packed half keeps its real value and drops its
  /// machine value, so these are the ones on which packed instructions have bits to compare.
  [[nodiscard]] Domain short_numbers() const;
};

inline constexpr Format kF16{"f16", 16, 10};
inline constexpr Format kBf16{"bf16", 16, 7};
inline constexpr Format kF32{"f32", 32, 23};
inline constexpr Format kF64{"f64", 64, 52};
inline constexpr std::array kFormats{kF16, kBf16, kF32, kF64};

/// Two results of 16 bits in one word.
inline Result packed(Result high, Result low) { return high && low ? Result(*high << 16U | *low) : Result(); }

}  // namespace kerneq::testing
