// PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic Instructions".
#include <gtest/gtest.h>

#include <algorithm>

#include "instructions/samples.h"

namespace kerneq::testing {
namespace {

using Exact = __int128_t;

/// The operands and the result all have the type. The result wraps.
void expect_arithmetic(const std::string& opcode, Integer type, std::size_t count,
                       const std::function<Result(Exact, Exact, Exact)>& meaning) {
  expect_meaning({opcode + "." + type.name(), type.width}, std::vector(count, integers(type.width)),
                 [&](const Sample& in) { return meaning(type.number(in[0]), type.number(in[1]), type.number(in[2])); });
}

__uint128_t product(Exact a, Exact b) { return static_cast<__uint128_t>(a) * b; }

TEST(IntegerInstructions, AddSubtractAndCompareAtEveryWidth) {
  for (const Integer type : kIntegers) {
    expect_arithmetic("add", type, 2, [](Exact a, Exact b, Exact) { return a + b; });
    expect_arithmetic("sub", type, 2, [](Exact a, Exact b, Exact) { return a - b; });
    expect_arithmetic("min", type, 2, [](Exact a, Exact b, Exact) { return std::min(a, b); });
    expect_arithmetic("max", type, 2, [](Exact a, Exact b, Exact) { return std::max(a, b); });
    expect_arithmetic("sad", type, 3, [](Exact a, Exact b, Exact c) { return c + (a < b ? b - a : a - b); });
    if (!type.is_signed) continue;
    expect_arithmetic("neg", type, 1, [](Exact a, Exact, Exact) { return -a; });
    expect_arithmetic("abs", type, 1, [](Exact a, Exact, Exact) { return a < 0 ? -a : a; });
  }
}

TEST(IntegerInstructions, MultiplyGivesTheLowHalfTheHighHalfOrBoth) {
  for (const Integer type : kIntegers) {
    expect_arithmetic("mul.lo", type, 2, [](Exact a, Exact b, Exact) { return product(a, b); });
    expect_arithmetic("mul.hi", type, 2, [&](Exact a, Exact b, Exact) { return product(a, b) >> type.width; });
    expect_arithmetic("mad.lo", type, 3, [](Exact a, Exact b, Exact c) { return product(a, b) + c; });
    expect_arithmetic("mad.hi", type, 3, [&](Exact a, Exact b, Exact c) { return (product(a, b) >> type.width) + c; });
    if (type.width == 64) continue;
    const Domain factor = integers(type.width);
    const auto wide = [&](const Sample& in) { return type.number(in[0]) * type.number(in[1]) + in[2]; };
    expect_meaning({"mul.wide." + type.name(), 2 * type.width}, {factor, factor}, wide);
    expect_meaning({"mad.wide." + type.name(), 2 * type.width}, {factor, factor, integers(2 * type.width)}, wide);
  }
}

TEST(IntegerInstructions, Mul24TakesTheLow24BitsOfEachFactor) {
  for (const bool is_signed : {false, true}) {
    for (const int shift : {0, 16}) {
      const auto meaning = [&](Exact a, Exact b, Exact c) {
        return (Integer{24, is_signed}.number(a) * Integer{24, is_signed}.number(b) >> shift) + c;
      };
      expect_arithmetic(shift == 0 ? "mul24.lo" : "mul24.hi", {32, is_signed}, 2, meaning);
      expect_arithmetic(shift == 0 ? "mad24.lo" : "mad24.hi", {32, is_signed}, 3, meaning);
    }
  }
}

TEST(IntegerInstructions, DivisionRoundsTowardZero) {
  for (const Integer type : kIntegers) {
    expect_arithmetic("div", type, 2, [](Exact a, Exact b, Exact) { return b == 0 ? Result() : Result(a / b); });
    expect_arithmetic("rem", type, 2, [](Exact a, Exact b, Exact) { return b == 0 ? Result() : Result(a % b); });
  }
}

TEST(IntegerInstructions, SatAndReluClamp) {
  const Integer type{32, true};
  const auto clamped = [&](Exact x) { return std::clamp(x, type.lowest(), type.highest()); };
  expect_arithmetic("add.sat", type, 2, [&](Exact a, Exact b, Exact) { return clamped(a + b); });
  expect_arithmetic("sub.sat", type, 2, [&](Exact a, Exact b, Exact) { return clamped(a - b); });
  expect_arithmetic("mad.hi.sat", type, 3, [&](Exact a, Exact b, Exact c) { return clamped((a * b >> 32) + c); });
  expect_arithmetic("min.relu", type, 2, [](Exact a, Exact b, Exact) { return std::max<Exact>(std::min(a, b), 0); });
  expect_arithmetic("max.relu", type, 2, [](Exact a, Exact b, Exact) { return std::max<Exact>({a, b, 0}); });
}

TEST(IntegerInstructions, PackedHalvesAreIndependent) {
  for (const Integer half : {Integer{16, false}, Integer{16, true}}) {
    for (const std::string name : {"add", "min", "max"}) {
      const auto each = [&](Bits x, Bits y) {
        const Exact a = half.number(x);
        const Exact b = half.number(y);
        return static_cast<Bits>(name == "add" ? a + b : name == "min" ? std::min(a, b) : std::max(a, b)) & 0xffff;
      };
      expect_meaning({name + "." + half.name() + "x2", 32}, {integers(32), integers(32)},
                     [&](const Sample& in) { return each(in[0] >> 16, in[1] >> 16) << 16 | each(in[0], in[1]); });
    }
  }
}

TEST(IntegerInstructions, DotProductsExtendEachPartByItsOwnSign) {
  for (const int signs : {0, 1, 2, 3}) {
    const bool a_signed = (signs & 1) != 0;
    const bool b_signed = (signs & 2) != 0;
    const auto expect_dot = [&](const char* opcode, unsigned width, unsigned first_byte) {
      const std::string name =
          fmt::format("{}.{}.{}", opcode, Integer{32, a_signed}.name(), Integer{32, b_signed}.name());
      expect_meaning({name, 32}, std::vector(3, integers(32)), [&](const Sample& in) {
        Exact sum = in[2];
        for (unsigned i = 0; i < 32 / width; ++i) {
          sum += Integer{width, a_signed}.number(in[0] >> width * i) *
                 Integer{8, b_signed}.number(in[1] >> 8 * (first_byte + i));
        }
        return sum;
      });
    };
    expect_dot("dp4a", 8, 0);
    expect_dot("dp2a.lo", 16, 0);
    expect_dot("dp2a.hi", 16, 2);
  }
}

TEST(IntegerInstructions, CarriesPassAlongAChain) {
  for (const unsigned width : {32U, 64U}) {
    for (const std::string name : {"add", "sub"}) {
      for (const unsigned word : {1U, 2U}) {
        const auto chain = [&](Assembly& code, const Operands& in) {
          code.make(width, fmt::format("{}.cc.u{}", name, width), {in[0], in[1]});
          const Operand middle = code.make(width, fmt::format("{}c.cc.u{}", name, width), {in[2], in[3]});
          return word == 1 ? middle : code.make(width, fmt::format("{}c.u{}", name, width), {0, 0});
        };
        expect_meaning({name + ".cc", width, chain}, std::vector(4, integers(width)), [&](const Sample& in) {
          const int sign = name == "add" ? 1 : -1;
          const Exact middle = in[2] + sign * Exact{in[3]} + ((in[0] + sign * Exact{in[1]}) >> width);
          return word == 1 ? middle : middle >> width;
        });
      }
    }
    const auto multiply_add = [&](Assembly& code, const Operands& in) {
      code.make(width, fmt::format("mad.lo.cc.u{}", width), {in[0], in[1], in[2]});
      return code.make(width, fmt::format("madc.hi.u{}", width), {in[0], in[1], in[3]});
    };
    expect_meaning({"madc", width, multiply_add}, std::vector(4, integers(width)),
                   [&](const Sample& in) { return ((product(in[0], in[1]) + in[2]) >> width) + in[3]; });
  }
}

}  // namespace
}  // namespace kerneq::testing
