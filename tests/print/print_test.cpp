#include "decide/print/print.h"

#include <gmock/gmock.h>

#include "exact/terms.h"

namespace kerneq::testing {
namespace {

using term::kOne;
using term::kZero;

class Print : public Terms {
 protected:
  std::string text(TermId term, std::size_t width = print::kWidth) { return print::expression(store, term, width); }
  std::string difference(TermId reference, TermId candidate) {
    return print::difference(store, {reference, candidate}, budget);
  }
};

TEST_F(Print, ElementsHaveTheirTensorsNames) {
  EXPECT_EQ(text(x(3)), "x[3]");
  EXPECT_EQ(text(of(kKeys, 65)), "k[1, 1]");
  EXPECT_EQ(text(of(kLambda)), "lambda");
}

TEST_F(Print, LiteralsAreAsShortAsRoundTripsAllow) {
  EXPECT_EQ(text(f32(0.1F)), "0.1");
  EXPECT_EQ(text(f64(0.1F)), "0.10000000149011612");
  EXPECT_EQ(text(term::kMinusInfinity), "-inf");
}

TEST_F(Print, BracketsFollowPrecedence) {
  EXPECT_EQ(text(div(sub(x(), y()), mul(x(1), x(2)))), "(x[0] - y[0])/(x[1]*x[2])");
  EXPECT_EQ(text(sub(x(), sub(x(1), x(2)))), "x[0] - x[1] + x[2]");
  EXPECT_EQ(text(pick(less(kZero, x()), y(), kZero)), "0 < x[0] ? y[0] : 0");
}

TEST_F(Print, LongListsSayHowMuchIsLeftOut) {
  EXPECT_EQ(text(dot(x(), y(), 256), 40), "x[0]*y[0] + x[1]*y[1] + ... (254 more)");
  EXPECT_THAT(text(max_of(0, 1023)), ::testing::EndsWith("... (1021 more))"));
}

TEST_F(Print, ALoneLastAddendIsShownInOutline) {
  const TermId shifted = make(Op::exp, sub(mul(x(), y()), max_of(0, 1023)));
  EXPECT_EQ(text(shifted, 30), "exp(x[0]*y[0] - ...)");
}

TEST_F(Print, AnExponentialTreeFitsTheWidth) {
  TermId term = x();
  for (int i = 0; i < 5000; ++i) term = add(make(Op::sin, term), mul(term, term));
  EXPECT_LE(text(term, 60).size(), 60U);
  EXPECT_THAT(text(term, 60), ::testing::HasSubstr("sin("));
  EXPECT_LE(difference(term, make(Op::cos, term)).size(), print::kWidth);
}

TEST_F(Print, ADifferenceIsCancelledAndFactored) {
  const TermId common = mul(x(), y(1));
  EXPECT_EQ(difference(sub(common, mul(x(1), y())), sub(common, mul(x(2), y()))), "y[0]*(x[1] - x[2])");
  EXPECT_EQ(difference(sub(common, mul(x(2), y())), sub(common, mul(x(1), y()))), "y[0]*(x[2] - x[1])");
}

TEST_F(Print, ADroppedProductIsAllThatIsLeft) {
  EXPECT_EQ(difference(dot(x(), y(), 4096), dot(x(), y(), 4095)), "-x[4095]*y[4095]");
  EXPECT_EQ(difference(div(dot(x(), y(), 17), f32(3)), div(dot(x(), y(), 16), f32(3))), "-1/3*x[16]*y[16]");
}

TEST_F(Print, WhatIsNotPolynomialIsAnAtom) {
  EXPECT_EQ(difference(make(Op::exp, x()), make(Op::exp2, x())), "exp2(x[0]) - exp(x[0])");
  EXPECT_EQ(difference(div(x(), y()), div(add(x(), kOne), y())), "1/y[0]");
  EXPECT_EQ(difference(of(kCount, 0), of(kCount, 1)), "");
}

}  // namespace
}  // namespace kerneq::testing
