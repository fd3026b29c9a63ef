#include <cmath>
#include <random>

#include "decide/exact/domain.h"
#include "decide/exact/evaluator.h"
#include "decide/exact/operations.h"
#include "decide/exact/reconstruct.h"
#include "exact/terms.h"

namespace kerneq::testing {
namespace {

using exact::Rational;
using exact::Value;
using term::kOne;

class Exact : public Terms {
 protected:
  std::string value(TermId term, const Inputs& inputs) { return exact::evaluate(store, term, inputs, budget).str(6); }
};

TEST_F(Exact, RationalValuesAreFractions) {
  EXPECT_EQ(value(div(add(x(), kOne), y()), at(0.5, -9)), "-1/6");
  EXPECT_EQ(value(make(Op::sqrt, div(x(), y())), at(4, 9)), "2/3");
  EXPECT_EQ(value(make(Op::exp2, x()), at(-3)), "1/8");
  EXPECT_EQ(value(make(Op::log2, x()), at(0.25)), "-2");
  EXPECT_EQ(value(make(Op::pow, x(), y()), at(4, -1.5)), "1/8");
  EXPECT_EQ(value(mul(make(Op::exp, x()), y()), at(1, 0)), "0");
  EXPECT_EQ(value(sub(make(Op::exp, x()), make(Op::exp, y())), at(3, 3)), "0");
}

TEST_F(Exact, IrrationalValuesAreDecimals) { EXPECT_EQ(value(make(Op::exp, x()), at(1)), "2.71828"); }

TEST_F(Exact, PartialOperationsFollowIeee) {
  EXPECT_EQ(value(div(x(), y()), at(-1, 0)), "-inf");
  EXPECT_EQ(value(div(x(), y()), at(0, 0)), "nan");
  EXPECT_EQ(value(mul(x(), div(kOne, make(Op::sqrt, x()))), at(0)), "nan");
  EXPECT_EQ(value(div(kOne, add(kOne, div(kOne, x()))), at(0)), "0");
  EXPECT_EQ(value(make(Op::max, make(Op::log, x()), y()), at(-1, 3)), "3");
}

TEST_F(Exact, AComparisonThatBallsCannotDecideIsUnknown) {
  const TermId root = make(Op::sqrt, x());
  EXPECT_EQ(value(less(mul(root, root), y()), at(2, 2)), "unknown");
  EXPECT_EQ(value(less(mul(root, root), y()), at(2, 3)), "true");
}

TEST_F(Exact, PrecisionRisesUntilAComparisonIsDecided) {
  const TermId e = make(Op::exp, x());
  EXPECT_EQ(value(less(e, add(e, f64(1e-200))), at(1)), "true");
}

TEST_F(Exact, OnlyValuesThatAFormatHoldsHaveBits) {
  EXPECT_EQ(value(store.to_bits(div(x(), y()), Type::f32), at(1, 2)), std::to_string(0x3f000000));
  EXPECT_EQ(value(store.to_bits(div(x(), y()), Type::f32), at(1, 3)), "unknown");
}

TEST_F(Exact, RepeatedSquaringFallsBackOnBalls) {
  TermId power = x();
  for (int i = 0; i < 60; ++i) power = mul(power, power);
  EXPECT_EQ(value(less(power, kOne), at(0.75)), "true");
}

TEST_F(Exact, MovingOneVariableRecomputesOnlyItsUsers) {
  const TermId root = add(make(Op::abs, dot(x(1), y(1), 4000)), x());
  exact::Evaluator evaluator(store, {&root, 1}, budget);
  evaluator.assign(Inputs{.rest = 1});
  EXPECT_EQ(evaluator.value(root).str(), "4001");
  const std::uint64_t before = evaluator.work();
  evaluator.assign(evaluator.cone().position(x()), 5);
  EXPECT_EQ(evaluator.value(root).str(), "4005");
  EXPECT_LT(evaluator.work() - before, 100U);
}

void expect_near(const Value& value, double expected) {
  const auto found = static_cast<double>(value.approximate());
  ASSERT_TRUE(value.is_known());
  if (std::isnan(expected)) {
    EXPECT_TRUE(value.is_nan());
  } else {
    EXPECT_DOUBLE_EQ(found, expected);
  }
}

TEST(Operations, AgreeWithTheCLibraryOnSpecialValues) {
  const std::vector<double> values{0, 1, -1, 0.5, -0.5, 2, -2, 2.5, -2.5, 3, -3, 3.5, INFINITY, -INFINITY, NAN};
  const std::vector<std::pair<Op, double (*)(double)>> functions{
      {Op::abs, std::fabs},  {Op::exp, std::exp},   {Op::exp2, std::exp2},   {Op::log, std::log},
      {Op::log2, std::log2}, {Op::sqrt, std::sqrt}, {Op::sin, std::sin},     {Op::cos, std::cos},
      {Op::tanh, std::tanh}, {Op::erf, std::erf},   {Op::floor, std::floor}, {Op::rint, std::rint}};
  for (const double a : values) {
    SCOPED_TRACE(a);
    for (const auto& [op, function] : functions) expect_near(exact::real_unary(op, Value::of(a), 128), function(a));
    for (const double b : values) {
      SCOPED_TRACE(b);
      for (const auto& [op, expected] : {std::pair{Op::add, a + b},
                                         {Op::subtract, a - b},
                                         {Op::multiply, a * b},
                                         {Op::divide, a / b},
                                         {Op::max, std::fmax(a, b)},
                                         {Op::min, std::fmin(a, b)},
                                         {Op::pow, std::pow(a, b)}}) {
        expect_near(exact::real_binary(op, Value::of(a), Value::of(b), 128), expected);
      }
      EXPECT_EQ(exact::compare_reals(Op::less_equal, Value::of(a), Value::of(b), 128).is_true(), a <= b);
    }
  }
}

TEST(Operations, ConversionsToIntegersSaturate) {
  EXPECT_EQ(exact::to_integer(Op::to_signed, Value::of(-1000), 8, 128).bits(), 0x80U);
  EXPECT_EQ(exact::to_integer(Op::to_unsigned, Value::pole(1), 64, 128).bits(), ~std::uint64_t{0});
  EXPECT_TRUE(exact::to_integer(Op::to_signed, Value::nan(), 32, 128).identical(Value::word(0)));
}

TEST(Rationals, HoldEveryNumberExactly) {
  std::mt19937_64 random(1);
  for (int i = 0; i < 1000; ++i) {
    const Number value = std::ldexp(static_cast<Number>(random()), static_cast<int>(random() % 400) - 250);
    EXPECT_EQ(Rational::of(-value).approximate(), -value);
  }
}

TEST(Reconstruction, RecoversAFractionLongerThanOnePrime) {
  const Rational fraction(-123456789012, 98765432101);
  std::vector<exact::Residue> residues;
  for (const std::uint32_t prime : {1000000007U, 998244353U, 1000000009U}) {
    Rational residue;
    fmpq_mod_fmpz(fmpq_numref(residue.get()), fraction.get(), fmpq_numref(Rational(prime).get()));
    residues.push_back({static_cast<std::uint32_t>(residue.approximate()), prime});
  }
  EXPECT_TRUE(exact::reconstruct(residues) == fraction);
  EXPECT_FALSE(exact::reconstruct(std::span(residues).first(2)) == fraction);
}

TEST_F(Exact, DomainsLeaveOutExclusiveAndInexactBounds) {
  EXPECT_EQ(exact::Domain(tensors[kPositive]).least(), 0x1p-149);
  EXPECT_EQ(exact::Domain(tensors[kPositive]).plain(0), 1);
  EXPECT_FALSE(exact::Domain(tensors[kTenth]).contains(0.1));
  EXPECT_EQ(exact::Domain(tensors[kTenth]).plain(1), 0.0625);
  EXPECT_TRUE(exact::Domain(tensors[kLambda]).contains(0));
  EXPECT_FALSE(exact::Domain(tensors[kKeys]).contains(2049));
  EXPECT_FALSE(exact::Domain(tensors[kCount]).contains(0.5));
  EXPECT_TRUE(exact::Domain({.type = Type::u8, .lower = Bound{300}}).empty());
}

}  // namespace
}  // namespace kerneq::testing
