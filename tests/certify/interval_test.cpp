#include "certify/interval.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/types.h"

namespace kerneq::certify {
namespace {

using term::Op;

constexpr Grid kHalf{11, 0x1p-14, 0x1p15};

double half(Number value) { return static_cast<double>(round_to(Type::f16, value)); }
bool has(Interval interval, double value) { return !are_apart(interval, Interval::of(value)); }

TEST(Interval, HoldsWhatHalfPrecisionMakesOfAnyTwoNumbers) {
  std::mt19937_64 random(1);
  const auto draw = [&] {
    constexpr std::array kEdges{0x0000U, 0x0001U, 0x3c00U, 0xbc00U, 0x7bffU, 0x7c00U, 0xfc00U, 0x7e00U};
    const double value = static_cast<double>(decode(Type::f16, random() % 4 == 0 ? kEdges[random() % 8] : random()));
    return value == 0 ? 0 : value;
  };
  for (int i = 0; i < 20'000; ++i) {
    const double a = draw();
    const double b = draw();
    const Interval x = kHalf.rounded(Interval::of(a));
    const Interval y = kHalf.rounded(Interval::of(b));
    SCOPED_TRACE(::testing::Message() << a << ", " << b);
    Sum sum;
    sum.add(x);
    sum.add(y);
    ASSERT_TRUE(has(kHalf.rounded(sum.on(kHalf)), half(a + b)));
    ASSERT_TRUE(has(kHalf.rounded(product(x, y)), half(a * b)));
    ASSERT_TRUE(has(kHalf.rounded(quotient(x, y, 0)), half(a / b)));
    ASSERT_TRUE(has(kHalf.rounded(power(x, y, 0)), half(std::pow(a, b))));
    ASSERT_TRUE(has(maximum(x, y), std::fmax(a, b)));
    ASSERT_EQ(compared(Op::less, x, y).value_or(a < b), a < b);
    ASSERT_EQ(compared(Op::equal, x, y).value_or(a == b), a == b);
    const Interval wide = hull(x, y);
    for (const auto& [op, value] : {std::pair{Op::exp, std::exp(a)},
                                    {Op::log, std::log(a)},
                                    {Op::sqrt, std::sqrt(a)},
                                    {Op::sin, std::sin(a)},
                                    {Op::cos, std::cos(a)},
                                    {Op::tanh, std::tanh(a)},
                                    {Op::rint, std::rint(a)}}) {
      ASSERT_TRUE(has(kHalf.rounded(function(op, x)), half(value)));
      ASSERT_TRUE(has(kHalf.rounded(function(op, wide)), half(value)));
    }
  }
}

TEST(Interval, OfASumHoldsEveryOrderOfItsAddends) {
  std::array addends{-2048.0, 0.25, 1.0, 3.0, 2048.0};
  Sum sum;
  for (const double addend : addends) sum.add(Interval::of(addend));
  do {
    double total = 0;
    for (const double addend : addends) total = half(total + addend);
    EXPECT_TRUE(has(sum.on(kHalf), total)) << total;
  } while (std::ranges::next_permutation(addends).found);
  EXPECT_EQ(sum.on(Grid{}).low, 4.25);
  EXPECT_EQ(sum.on(Grid{}).high, 4.25);
}

TEST(Interval, IsOneNumberWhereTheArithmeticIsExact) {
  const auto single = [](Interval x) { return kHalf.rounded(x).is_point() ? x.low : -999; };
  EXPECT_EQ(single(product(Interval::of(3), Interval::of(-5))), -15);
  EXPECT_EQ(single(quotient(Interval::of(3), Interval::of(4), 0)), 0.75);
  EXPECT_EQ(single(quotient(Interval::of(3), Interval::of(0), -0.0)), -INFINITY);
  EXPECT_EQ(single(function(Op::sqrt, Interval::of(9))), 3);
  EXPECT_EQ(single(function(Op::exp, Interval::of(0))), 1);
  EXPECT_EQ(single(function(Op::log, Interval::of(0))), -INFINITY);
  EXPECT_EQ(single(function(Op::tanh, Interval::of(100))), -999);
  EXPECT_EQ(single(quotient(Interval::of(1), Interval::of(3), 0)), -999);
  EXPECT_TRUE(function(Op::log, {-2, -1}).is_nan());
  EXPECT_TRUE(function(Op::log, {-1, 1}).is_doubt());
}

}  // namespace
}  // namespace kerneq::certify
