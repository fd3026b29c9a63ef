#include "term/round.h"

#include <cmath>
#include <random>

#include "decide/exact/evaluator.h"
#include "decide/exact/operations.h"
#include "exact/terms.h"

namespace kerneq::testing {
namespace {

using term::Accuracy;

class Round : public Terms {
 protected:
  std::string value(TermId term, const Inputs& inputs) { return exact::evaluate(store, term, inputs, budget).str(6); }
};

TEST_F(Round, AgreesWithTheEncodingOfEachFormat) {
  std::mt19937_64 random(1);
  for (const Type format : {Type::f64, Type::f32, Type::f16, Type::bf16, Type::e4m3, Type::e5m2}) {
    for (const Rounding rounding : {Rounding::nearest, Rounding::down, Rounding::up, Rounding::toward_zero}) {
      const term::Stamp stamp{Accuracy::rounded, format, rounding};
      for (int trial = 0; trial < 200; ++trial) {
        // Two bits more than the format has make a quarter of these ties.
        const auto digits = static_cast<Number>(sign_extend(random(), precision(format) + 3));
        const Number x = std::ldexp(digits, term::least_exponent(format) - precision(format) - 10 + trial % 16);
        const Number expected = round_to(format, x, rounding);
        EXPECT_EQ(term::round_as(stamp, x), expected);
        EXPECT_TRUE(exact::round(exact::Value::of(x), stamp, 128).identical(exact::Value::of(expected)));
      }
    }
  }
}

TEST_F(Round, HasNoGreatestExponentAndFlushesOnlyIfAsked) {
  EXPECT_EQ(value(round(x(), {Accuracy::rounded, Type::f16}), at(131073)), "131072");
  EXPECT_EQ(value(round(x(), {Accuracy::rounded, Type::f16}), at(0x1p-15)), "1/32768");
  EXPECT_EQ(value(round(x(), {Accuracy::rounded, Type::f16, Rounding::nearest, true}), at(0x1p-15)), "0");
  EXPECT_EQ(value(round(div(x(), y())), at(-1, 0)), "-inf");
}

TEST_F(Round, FractionsAndBallsBecomeFloats) {
  EXPECT_EQ(value(round(div(x(), y())), at(1, 3)), "11184811/33554432");
  EXPECT_EQ(value(round(make(Op::exp, x()), {Accuracy::rounded, Type::bf16}), at(1)), "87/32");
}

TEST_F(Round, AFusableProductDecidesOnlyWhatBothValuesDo) {
  const auto index = [&](float factor) { return make(Op::floor, round(mul(x(), f32(factor)), {Accuracy::fusable})); };
  EXPECT_EQ(value(index(0.1F), at(30)), "3");
  EXPECT_EQ(value(less(index(0.7F), f32(7)), at(10)), "unknown");
}

TEST_F(Round, AnApproximationIsKnownToItsDocumentedError) {
  const term::Stamp approximate{.accuracy = Accuracy::approximate, .ulps = 2};
  EXPECT_EQ(value(make(Op::floor, round(x(), approximate)), at(2.5)), "2");
  EXPECT_EQ(value(less(round(x(), approximate), f32(2)), at(2 + 0x1p-22)), "unknown");
  EXPECT_EQ(value(round(x(), {Accuracy::undocumented}), at(2.5)), "unknown");
}

}  // namespace
}  // namespace kerneq::testing
