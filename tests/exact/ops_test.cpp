// Every stage trusts the table of operators, so each claim of each row is tested against Arb.
#include "term/ops.h"

#include <cmath>
#include <random>

#include "decide/exact/evaluator.h"
#include "decide/exact/operations.h"
#include "exact/terms.h"
#include "term/rules.h"

namespace kerneq::testing {
namespace {

using term::Interval;
using term::Slope;

/// In rising order, from 2^-20 to 2^6 in size, with the integers and their halves near 0.
std::vector<double> arguments() {
  std::mt19937_64 random(1);
  std::vector<double> all;
  for (int half = -8; half <= 8; ++half) all.push_back(half / 2.0);
  for (int i = 0; i < 300; ++i)
    all.push_back(std::ldexp(static_cast<std::int32_t>(random()), static_cast<int>(random() % 27) - 51));
  std::ranges::sort(all);
  return all;
}

class Row : public Terms, public ::testing::WithParamInterface<Op> {
 protected:
  /// Enough to tell erf(64) from 1.
  static constexpr exact::Precision kBits = 8192;

  [[nodiscard]] std::vector<double> in_domain() const {
    std::vector<double> inside = arguments();
    std::erase_if(inside, [&](double x) { return !Interval::of(x).is_within(function.domain); });
    return inside;
  }
  [[nodiscard]] exact::Value value_at(double x, exact::Precision bits = 128) const {
    return exact::real_unary(op, exact::Value::of(x), bits);
  }
  [[nodiscard]] exact::Precision bits_at(double x) const { return function.is_open && std::fabs(x) > 4 ? kBits : 256; }
  static std::optional<int> side(const exact::Value& x, Number y) {
    return exact::order(x, exact::Value::of(y), kBits);
  }
  static void expect_close(Number found, Number expected) {
    if (std::isfinite(expected)) {
      EXPECT_LE(std::fabs(found - expected), 0x1p-50 * std::fabs(expected));
    } else {
      EXPECT_TRUE(std::isnan(expected) ? std::isnan(found) : found == expected);
    }
  }

  const Op op = GetParam();
  const term::Function& function = term::function_of(op);
};

TEST_P(Row, ArbAgreesWithTheCLibraryInsideAndOutsideTheDomain) {
  for (const double x : arguments()) {
    SCOPED_TRACE(x);
    const bool is_inside = Interval::of(x).is_within(function.domain);
    EXPECT_EQ(is_inside, std::isfinite(function.libm(x)));
    ASSERT_TRUE(value_at(x).is_known());
    expect_close(value_at(x).approximate(), function.libm(x));
    term::Ball ball;
    function.arb(ball, term::Ball(x), 128);
    EXPECT_TRUE(!is_inside || arb_overlaps(ball.get(), value_at(x).enclosure(128).get()) != 0);
  }
}

TEST_P(Row, HasItsPointAndItsLimits) {
  if (function.has_point()) {
    term::Ball ball;
    function.arb(ball, term::Ball(function.point.x), 128);
    EXPECT_NE(arb_equal(ball.get(), term::Ball(function.point.y).get()), 0);
  }
  for (const double x : {-INFINITY, INFINITY, NAN}) {
    expect_close(value_at(x).approximate(), function.libm(x));
    expect_close(exact::evaluate(store, make(op, f64(x)), {}, budget).approximate(), function.libm(x));
  }
}

TEST_P(Row, TheSimplifierKeepsItsValueAtLiterals) {
  for (const double x : {-2.0, -1.0, -0.5, 0.0, 0.5, 1.0, 2.0})
    expect_close(exact::evaluate(store, make(op, f64(x)), {}, budget).approximate(), function.libm(x));
}

TEST_P(Row, StaysInItsRange) {
  for (const double x : in_domain()) {
    const exact::Value y = value_at(x, bits_at(x));
    EXPECT_GE(side(y, function.range.low), function.is_open ? 1 : 0) << x;
    EXPECT_LE(side(y, function.range.high).value(), function.is_open ? -1 : 0) << x;
    EXPECT_FALSE(function.range.excludes_zero && y.is_zero()) << x;
    EXPECT_TRUE(function.slope != Slope::steps || y.rational().is_integer()) << x;
  }
}

TEST_P(Row, HasItsSlopeAndItsParity) {
  const std::vector<double> inside = in_domain();
  for (std::size_t i = 1; i < inside.size(); ++i) {
    const double a = inside[i - 1];
    const double b = inside[i];
    SCOPED_TRACE(b);
    const exact::Precision bits = bits_at(a);
    const exact::Value rise = exact::real_binary(Op::subtract, value_at(b, bits), value_at(a, bits), bits);
    if (function.is_monotonic()) {
      EXPECT_EQ(rise.sign(), function.slope == Slope::rising ? 1 : -1);
    }
    if (function.slope == Slope::steps) {
      EXPECT_GE(rise.sign(), 0);
    } else {
      const Interval size = magnitude(Interval{a, b});
      EXPECT_LE(std::fabs(rise.approximate()), (b - a) * function.steepest(size.low, size.high) * (1 + 0x1p-40));
    }
    if (function.parity != term::Parity::none)
      expect_close(value_at(-b).approximate(), (function.parity == term::Parity::odd ? -1 : 1) * function.libm(b));
  }
}

TEST_P(Row, TheImageOfAnIntervalHoldsItsValues) {
  const std::vector<double> all = arguments();
  for (std::size_t i = 0; i < all.size(); ++i) {
    const exact::Value y = value_at(all[i]);
    if (!y.is_finite()) continue;
    for (const Interval around : {Interval{all[i], all[i]}, Interval{all[i / 2], all[i]},
                                  Interval{all[i], all[std::min(i + 3, all.size() - 1)]}, Interval{all[i], 1e300},
                                  Interval{-1e38, all[i]}, Interval{}}) {
      const Interval range = image(op, around);
      EXPECT_NE(side(y, range.low), -1) << all[i];
      EXPECT_NE(side(y, range.high), 1) << all[i];
      EXPECT_FALSE(range.nonzero() && y.is_zero()) << all[i];
    }
    const Interval tight = image(op, Interval::of(all[i]));
    expect_close(tight.low, tight.high);
  }
}

INSTANTIATE_TEST_SUITE_P(Table, Row, ::testing::ValuesIn(term::ops_of(term::Family::function)),
                         [](const auto& row) { return std::string(term::operator_of(row.param).name); });

TEST(Intervals, AQuotientIsRoundedOutwardAndNoFurther) {
  std::mt19937_64 random(1);
  const auto number = [&] {
    return std::ldexp(static_cast<std::int32_t>(random()), static_cast<int>(random() % 2000) - 1040);
  };
  for (int trial = 0; trial < 2000; ++trial) {
    const double x = number();
    const double y = number();
    const Interval range = Interval::of(x) / Interval::of(y);
    const exact::Value quotient(exact::Rational::of(x) / exact::Rational::of(y));
    EXPECT_GE(exact::order(quotient, exact::Value::of(range.low), 128), 0);
    EXPECT_LE(exact::order(quotient, exact::Value::of(range.high), 128), 0);
  }
  EXPECT_TRUE((Interval{0, 30} / Interval::of(10)).is_within({0, 3}));
  EXPECT_TRUE(std::isinf((Interval{1, 2} / Interval{0, 1}).high));
}

TEST(Intervals, AnExponentialThatLeavesTheDoublesKeepsItsBounds) {
  EXPECT_GT(term::exponential(Interval::of(-1000)).high, 0);
  EXPECT_TRUE(std::isfinite(term::exponential(Interval::of(1000)).low));
  EXPECT_LT(term::exponential({-INFINITY, -1e38}).high, 1e-300);
}

TEST(Intervals, OnlyAShortDecimalIsAnExactBound) {
  for (const double bound : {0.0, -0.5, 0.0009765625, 1e20, 1e22, 65504.0}) EXPECT_TRUE(term::is_exact_decimal(bound));
  for (const double bound : {0.1, -1e-30, 1e23, 1e300, 0x1p-30, 0x1p100}) EXPECT_FALSE(term::is_exact_decimal(bound));
}

}  // namespace
}  // namespace kerneq::testing
