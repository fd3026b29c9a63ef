// PTX ISA, "cvt" for the floats of 4 and 6 bits and for ue8m0, and "Mixed Precision Floating Point Instructions".
#include <gtest/gtest.h>

#include <cmath>

#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

struct SubByte {
  std::string name;
  unsigned bits;
  int fraction;
  int bias;

  [[nodiscard]] Bits sign() const { return Bits{1} << (bits - 1); }
  /// Of one element of a pair.
  [[nodiscard]] unsigned container() const { return bits == 4 ? 4 : 8; }
  [[nodiscard]] long double number(Bits code) const {
    const auto exponent = static_cast<int>((code & (sign() - 1)) >> fraction);
    const Bits significand = (code & ones(fraction)) + (exponent == 0 ? 0 : 1U << fraction);
    const long double size = std::ldexp(static_cast<long double>(significand), std::max(exponent, 1) - bias - fraction);
    return (code & sign()) != 0 ? -size : size;
  }
  /// By a search for the nearest code.
  [[nodiscard]] Bits code(long double x, bool relu) const {
    if (std::isnan(x)) return sign() - 1;
    Bits best = 0;
    for (Bits next = 1; next < sign(); ++next) {
      const long double middle = (number(next - 1) + number(next)) / 2;
      if (std::fabs(x) > middle || (std::fabs(x) == middle && next % 2 == 0)) best = next;
    }
    return !std::signbit(x) ? best : relu ? 0 : sign() | best;
  }
  /// With each tie, and the floats next to it.
  [[nodiscard]] Domain sources() const {
    Domain domain = kF32.domain();
    domain.values.resize(32);
    for (Bits next = 1; next < sign(); ++next) {
      const Bits tie = kF32.bits((number(next - 1) + number(next)) / 2).value_or(0);
      domain.values.insert(domain.values.end(), {tie, tie + 1, tie - 1, tie | 1U << 31U});
    }
    return domain;
  }
};

const std::array kSubBytes{SubByte{"e2m1", 4, 1, 1}, SubByte{"e2m3", 6, 3, 1}, SubByte{"e3m2", 6, 2, 3}};

Domain concrete_bytes() {
  Domain domain{16, {}, true};
  for (Bits byte = 0; byte < 256; ++byte) domain.values.push_back(byte | (byte * 37 % 255) << 8U);
  return domain;
}

TEST(Microscaling, EachCodeHasItsValue) {
  for (const SubByte& from : kSubBytes) {
    expect_meaning({"cvt.rn.f16x2." + from.name + "x2", 32}, {concrete_bytes()}, [&](const Sample& in) {
      return packed(kF16.bits(from.number(in[0] >> from.container())), kF16.bits(from.number(in[0])));
    });
  }
  const auto power = [](Bits byte) { return byte == 255 ? Result() : kBf16.bits(std::ldexp(1.0L, static_cast<int>(byte) - 127)); };
  expect_meaning({"cvt.rn.bf16x2.ue8m0x2", 32}, {concrete_bytes()},
                 [&](const Sample& in) { return packed(power(in[0] >> 8U), power(in[0] & 255U)); });
}

TEST(Microscaling, FloatsRoundToTheNearestCodeAndSaturate) {
  for (const SubByte& to : kSubBytes) {
    for (const bool relu : {false, true}) {
      const std::string opcode = fmt::format("cvt.rn.satfinite{}.{}x2.f32", relu ? ".relu" : "", to.name);
      expect_meaning({opcode, 16, {1.0F}}, {to.sources()}, [&](const Sample& in) {
        return to.code(kF32.number(in[0]), relu) << to.container() | to.code(1, relu);
      });
    }
  }
}

TEST(Microscaling, AScaleIsAPowerOfTwoAboveOrBelow) {
  Domain sources = kF32.domain();
  sources.values.insert(sources.values.begin(), {0x400000, 0x400001, 0x7f000000, 0x7f000001, 0xbf800001});
  for (const std::string mode : {"rz", "rp", "rz.satfinite", "rp.satfinite"}) {
    expect_meaning({fmt::format("cvt.{}.ue8m0x2.f32", mode), 16, {1.0F}}, {sources}, [&](const Sample& in) -> Bits {
      const long double size = std::fabs(kF32.number(in[0]));
      const int most = mode.ends_with("satfinite") ? 254 : 255;
      int code = 0;
      while (code < most && (mode[1] == 'p' ? std::ldexp(1.0L, code - 127) < size : std::ldexp(1.0L, code - 126) <= size)) ++code;
      return (std::isnan(size) ? 255 : code) * 256 + 127;
    });
  }
}

TEST(MixedPrecision, HalvesAreWidenedAndTheResultIsRoundedOnce) {
  for (const Format half : {kF16, kBf16}) {
    expect_meaning({fmt::format("sub.f32.{}", half.name), 32}, {half.short_numbers(), kF32.domain()},
                   [&](const Sample& in) { return kF32.bits(static_cast<float>(half.number(in[0])) - static_cast<float>(kF32.number(in[1]))); });
    expect_meaning({fmt::format("fma.rn.f32.{}", half.name), 32}, {half.short_numbers(), half.short_numbers(), kF32.short_numbers()},
                   [&](const Sample& in) { return kF32.bits(half.number(in[0]) * half.number(in[1]) + kF32.number(in[2])); });
  }
}

}  // namespace
}  // namespace kerneq::testing
