// What only the interpreter of machine arithmetic knows to the bit: NaN, flushing, packed halves and approximations.
#include <gtest/gtest.h>

#include <cmath>

#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

constexpr Bits kSingleNaN = 0x7fffffff;

float single(Bits bits) { return std::bit_cast<float>(static_cast<std::uint32_t>(bits)); }
Bits single_bits(float value) { return std::isnan(value) ? kSingleNaN : std::bit_cast<std::uint32_t>(value); }
float without_subnormals(float value) { return std::fpclassify(value) == FP_SUBNORMAL ? value * 0 : value; }

/// Half of them are subnormal, or have subnormal products.
Domain small_singles() {
  Domain domain = kF32.domain();
  for (std::size_t i = 20; i < domain.values.size(); i += 2)
    domain.values[i] = (domain.values[i] & 0x80ffffff) | (i % 4 == 0 ? 0 : 0x1f000000);
  return domain;
}

void expect_single(const std::string& opcode, std::size_t count, float (*meaning)(float, float, float)) {
  expect_on_machine({opcode + ".f32", 32}, std::vector(count, small_singles()), [&](const Sample& in) {
    return single_bits(meaning(single(in[0]), single(in[1]), single(in[2])));
  });
}

TEST(MachineInstructions, EveryNaNIsTheGpus) {
  expect_single("add", 2, [](float a, float b, float) { return a + b; });
  expect_single("sub", 2, [](float a, float b, float) { return a - b; });
  expect_single("fma.rn", 3, [](float a, float b, float c) { return std::fma(a, b, c); });
  expect_single("sqrt.rn", 1, [](float a, float, float) { return std::sqrt(a); });
  expect_single("max.NaN", 2, [](float a, float b, float) {
    return std::isunordered(a, b) ? NAN : a > b || (a == b && std::signbit(b)) ? a : b;
  });
}

TEST(MachineInstructions, FtzFlushesOperandsAndResultsAndKeepsTheirSigns) {
  static constexpr auto flushed = without_subnormals;
  expect_single("mul.ftz", 2, [](float a, float b, float) { return flushed(flushed(a) * flushed(b)); });
  expect_single("sub.ftz", 2, [](float a, float b, float) { return flushed(flushed(a) - flushed(b)); });
  expect_single("div.rn.ftz", 2, [](float a, float b, float) { return flushed(flushed(a) / flushed(b)); });
  expect_on_machine({"setp.gt.ftz.f32", 1}, {small_singles(), small_singles()},
                    [](const Sample& in) { return flushed(single(in[0])) > flushed(single(in[1])) ? 1 : 0; });
  expect_on_machine({"slct.ftz.b32.f32", 32}, {integers(32), integers(32), small_singles()},
                    [](const Sample& in) { return in[flushed(single(in[2])) >= 0 ? 0 : 1]; });
}

TEST(MachineInstructions, SaturationMakesNaNZero) {
  expect_single("mul.sat", 2, [](float a, float b, float) { return a * b > 0 ? std::fmin(a * b, 1.0F) : 0; });
}

TEST(MachineInstructions, ApproximationsOverflowAndUnderflowWhereTheirFormatDoes) {
  expect_single("ex2.approx.ftz", 1,
                [](float a, float, float) { return without_subnormals(static_cast<float>(std::exp2(a * 1.0L))); });
  expect_single("lg2.approx", 1, [](float a, float, float) { return static_cast<float>(std::log2(a * 1.0L)); });
  expect_single("rsqrt.approx", 1, [](float a, float, float) { return static_cast<float>(1 / std::sqrt(a * 1.0L)); });
}

TEST(MachineInstructions, ADoubleFmaRoundsInEveryMode) {
  for (const RoundingMode rounding : kRoundingModes) {
    expect_on_machine({fmt::format("fma.{}.f64", rounding.name), 64}, std::vector(3, kF64.domain()),
                      [&](const Sample& in) {
                        const auto at = [&](int i) { return std::bit_cast<double>(in[i]); };
                        return kF64.bits(rounding.apply([&] { return std::fma(at(0), at(1), at(2)); }));
                      });
  }
}

TEST(MachineInstructions, PackedHalvesAreEachRounded) {
  for (const Format format : {kF16, kBf16}) {
    Domain pairs = format.domain();
    const std::vector<Bits> halves = pairs.values;
    pairs.width = 32;
    for (std::size_t i = 0; i < halves.size(); ++i) pairs.values[i] |= halves[(7 * i + 9) % halves.size()] << 16;
    const auto product = [&](Bits a, Bits b) {
      return format.bits(format.number(a & 0xffff) * format.number(b & 0xffff)).value_or(0x7fff);
    };
    expect_on_machine({fmt::format("mul.rn.{}x2", format.name), 32}, {pairs, pairs}, [&](const Sample& in) {
      return packed(product(in[0] >> 16, in[1] >> 16), product(in[0], in[1]));
    });
    expect_on_machine({fmt::format("cvt.rn.{}x2.f32", format.name), 32}, {kF32.domain(), kF32.domain()},
                      [&](const Sample& in) { return packed(format.bits(single(in[0])), format.bits(single(in[1]))); });
  }
}

TEST(MachineInstructions, Tf32KeepsElevenBitsAndTiesGoAway) {
  expect_on_machine({"cvt.rna.tf32.f32", 32}, {kF32.domain()}, [](const Sample& in) -> Result {
    const float value = single(in[0]);
    if (!std::isnormal(value)) return std::nullopt;
    const int shift = 10 - std::ilogb(value);
    return single_bits(static_cast<float>(std::ldexp(std::round(std::ldexp(double{value}, shift)), -shift)));
  });
}

}  // namespace
}  // namespace kerneq::testing
