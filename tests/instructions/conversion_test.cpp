// PTX ISA, "cvt".
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

/// Bytes live in registers of 16 bits, to which a result is extended by its own sign.
unsigned register_width(Integer type) { return std::max(type.width, 16U); }

std::vector<Integer> integers_and_bytes() {
  std::vector<Integer> types{{8, false}, {8, true}};
  types.insert(types.end(), kIntegers.begin(), kIntegers.end());
  return types;
}

TEST(Conversions, IntegersWrapOrSaturate) {
  for (const Integer to : integers_and_bytes()) {
    for (const Integer from : integers_and_bytes()) {
      const std::string types = to.name() + "." + from.name();
      const std::vector source{integers(register_width(from))};
      expect_meaning({"cvt." + types, register_width(to)}, source,
                     [&](const Sample& in) { return to.number(from.number(in[0])); });
      if (to.lowest() <= from.lowest() && from.highest() <= to.highest()) continue;
      expect_meaning({"cvt.sat." + types, register_width(to)}, source,
                     [&](const Sample& in) { return std::clamp(from.number(in[0]), to.lowest(), to.highest()); });
    }
  }
}

TEST(Conversions, FloatsRoundToIntegersAndSaturate) {
  for (const Format from : kFormats) {
    for (const RoundingMode rounding : kRoundingModes) {
      const auto whole = [&](Bits bits) { return rounding.apply([&] { return std::nearbyint(from.number(bits)); }); };
      expect_meaning({fmt::format("cvt.{0}i.{1}.{1}", rounding.name, from.name), from.width}, {from.domain()},
                     [&](const Sample& in) { return from.bits(whole(in[0])); });
      for (const Integer to : kIntegers) {
        const std::string opcode = fmt::format("cvt.{}i.{}.{}", rounding.name, to.name(), from.name);
        expect_meaning({opcode, to.width}, {from.domain()}, [&](const Sample& in) -> Bits {
          if (std::isnan(whole(in[0]))) return from.width == 64 || to.width == 64 ? Bits{1} << (to.width - 1) : 0;
          return static_cast<__int128_t>(std::clamp<long double>(whole(in[0]), to.lowest(), to.highest()));
        });
      }
    }
  }
}

TEST(Conversions, IntegersRoundToFloatsInEveryMode) {
  for (const Format to : kFormats) {
    for (const Integer from : kIntegers) {
      // Over the reals there is no rounding, so only a concrete integer has a machine value.
      Domain source = integers(from.width);
      source.stays_concrete = true;
      for (const RoundingMode rounding : kRoundingModes) {
        expect_meaning({fmt::format("cvt.{}.{}.{}", rounding.name, to.name, from.name()), to.width}, {source},
                       [&](const Sample& in) { return to.bits(from.number(in[0]), rounding); });
      }
    }
  }
}

TEST(Conversions, FloatsWidenExactlyAndNarrowInEveryMode) {
  for (const Format to : kFormats) {
    for (const Format from : kFormats) {
      for (const RoundingMode rounding : kRoundingModes) {
        const bool narrows = to.width < from.width;
        if (!narrows && (to.width == from.width || rounding.mode != FE_TONEAREST)) continue;
        const std::string mode = narrows ? std::string(".") + rounding.name : "";
        expect_meaning({fmt::format("cvt{}.{}.{}", mode, to.name, from.name), to.width}, {from.domain()},
                       [&](const Sample& in) { return to.bits(from.number(in[0]), rounding); });
      }
    }
  }
}

TEST(Conversions, PairsPutTheFirstOperandInTheHighHalf) {
  for (const Format to : {kF16, kBf16}) {
    for (const RoundingMode rounding : {kNearest, kTowardZero}) {
      expect_meaning({fmt::format("cvt.{}.{}x2.f32", rounding.name, to.name), 32}, std::vector(2, kF32.short_numbers()),
                     [&](const Sample& in) {
                       return packed(to.bits(kF32.number(in[0]), rounding), to.bits(kF32.number(in[1]), rounding));
                     });
    }
  }
}

TEST(Conversions, SatReluAndSatfiniteClamp) {
  expect_meaning({"cvt.sat.f32.f32", 32}, {kF32.domain()}, [](const Sample& in) {
    return kF32.bits(kF32.number(in[0]) > 0 ? std::min(kF32.number(in[0]), 1.0L) : 0);
  });
  for (const Format to : {kF16, kBf16}) {
    const long double largest = to.number(to.infinity() - 1);
    expect_meaning({fmt::format("cvt.rn.relu.{}.f32", to.name), 16}, {kF32.domain()},
                   [&](const Sample& in) { return to.bits(kF32.number(in[0]) <= 0 ? 0 : kF32.number(in[0])); });
    expect_meaning({fmt::format("cvt.rn.satfinite.{}.f32", to.name), 16}, {kF32.domain()},
                   [&](const Sample& in) { return to.bits(std::clamp(kF32.number(in[0]), -largest, largest)); });
  }
}

}  // namespace
}  // namespace kerneq::testing
