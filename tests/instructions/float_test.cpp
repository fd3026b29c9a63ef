// PTX ISA, "Floating-Point Instructions" and their halves: the machine values that concrete floats carry.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

using Real = long double;

/// An inexact result that landed on a tie of a narrow format would be rounded twice. Its other neighbour is no tie.
Real without_false_ties(const std::function<Real()>& compute) {
  const Real below = RoundingMode{"rm", FE_DOWNWARD}.apply(compute);
  const Real above = RoundingMode{"rp", FE_UPWARD}.apply(compute);
  if (below == above) return compute();
  return below == static_cast<double>(below) ? above : below;
}

/// `meaning` computes in the type of its arguments. Halves are computed in `Real`, and then rounded.
template <class Compute>
void expect_float(const std::string& opcode, Format format, std::size_t count, const Compute& meaning,
                  RoundingMode rounding = kNearest) {
  const auto each = [&](const Sample& in) {
    const auto in_type = [&]<class Float>(Float) -> Real {
      return meaning(static_cast<Float>(format.number(in[0])), static_cast<Float>(format.number(in[1])),
                     static_cast<Float>(format.number(in[2])));
    };
    if (format.width == 16) return format.bits(without_false_ties([&] { return in_type(0.0L); }));
    return format.bits(rounding.apply([&] { return format.width == 64 ? in_type(0.0) : in_type(0.0F); }));
  };
  expect_meaning({opcode + "." + format.name, format.width}, std::vector(count, format.domain()), each);
  if (format.width != 16) return;
  Domain domain = format.short_numbers();
  const std::vector<Bits> halves = domain.values;
  domain.width = 32;
  for (std::size_t i = 0; i < halves.size(); ++i) domain.values[i] |= halves[(7 * i + 9) % halves.size()] << 16;
  expect_meaning({opcode + "." + format.name + "x2", 32}, std::vector(count, domain), [&](const Sample& in) {
    return packed(each({in[0] >> 16, in[1] >> 16, in[2] >> 16}), each(in));
  });
}

TEST(FloatInstructions, ArithmeticRoundsOnceInEveryMode) {
  for (const Format format : kFormats) {
    for (const RoundingMode rounding : kRoundingModes) {
      if (format.width == 16 && rounding.mode != FE_TONEAREST) continue;
      const std::string mode = std::string(".") + rounding.name;
      expect_float(
          "add" + mode, format, 2, [](auto a, auto b, auto) { return a + b; }, rounding);
      expect_float(
          "sub" + mode, format, 2, [](auto a, auto b, auto) { return a - b; }, rounding);
      expect_float(
          "mul" + mode, format, 2, [](auto a, auto b, auto) { return a * b; }, rounding);
      if (format.width < 64 || rounding.mode == FE_TONEAREST) {  // kerneq gives the others no machine value
        expect_float(
            "fma" + mode, format, 3, [](auto a, auto b, auto c) { return std::fma(a, b, c); }, rounding);
      }
      if (format.width == 16) continue;
      expect_float(
          "div" + mode, format, 2, [](auto a, auto b, auto) { return a / b; }, rounding);
      expect_float(
          "rcp" + mode, format, 1, [](auto a, auto, auto) { return 1 / a; }, rounding);
      expect_float(
          "sqrt" + mode, format, 1, [](auto a, auto, auto) { return std::sqrt(a); }, rounding);
    }
  }
}

/// NaN loses to a number, and -0 is below +0.
Real extremum(Real a, Real b, bool wants_least) {
  if (a == b) return std::signbit(a) == wants_least ? a : b;
  return wants_least ? std::fmin(a, b) : std::fmax(a, b);
}

TEST(FloatInstructions, SignsAndExtremaRespectZerosAndNaN) {
  for (const Format format : kFormats) {
    expect_float("neg", format, 1, [](Real a, Real, Real) { return -a; });
    expect_float("abs", format, 1, [](Real a, Real, Real) { return std::fabs(a); });
    expect_float("min", format, 2, [](Real a, Real b, Real) { return extremum(a, b, true); });
    expect_float("max", format, 2, [](Real a, Real b, Real) { return extremum(a, b, false); });
    if (format.width > 16)
      expect_float("copysign", format, 2, [](Real a, Real b, Real) { return std::copysign(b, a); });
    if (format.width == 64) continue;
    expect_float("max.xorsign.abs", format, 2, [](Real a, Real b, Real) {
      return std::copysign(std::fmax(std::fabs(a), std::fabs(b)), std::signbit(a) == std::signbit(b) ? 1.0L : -1.0L);
    });
  }
}

TEST(FloatInstructions, SatAndReluClamp) {
  for (const Format format : {kF16, kF32}) {
    expect_float("add.rn.sat", format, 2,
                 [](auto a, auto b, auto) { return a + b > 0 ? std::min<Real>(a + b, 1) : 0; });
  }
  for (const Format format : {kF16, kBf16}) {
    expect_float("fma.rn.relu", format, 3, [](Real a, Real b, Real c) { return a * b + c <= 0 ? 0 : a * b + c; });
  }
}

TEST(FloatInstructions, TestpClassifies) {
  for (const Format format : {kF32, kF64}) {
    const auto expect_class = [&](const char* name, bool (*holds)(Real)) {
      expect_meaning({fmt::format("testp.{}.{}", name, format.name), 1}, {format.domain()},
                     [&](const Sample& in) { return holds(format.number(in[0])); });
    };
    expect_class("finite", [](Real a) { return std::isfinite(a); });
    expect_class("infinite", [](Real a) { return std::isinf(a); });
    expect_class("number", [](Real a) { return !std::isnan(a); });
    expect_class("notanumber", [](Real a) { return std::isnan(a); });
  }
}

}  // namespace
}  // namespace kerneq::testing
