#include "decide/prove/prover.h"

#include <cmath>
#include <random>

#include "decide/exact/evaluator.h"
#include "decide/prove/ranges.h"
#include "prove/expressions.h"

namespace kerneq::testing {
namespace {

class Prover : public Expressions {
 protected:
  bool proves(Expr a, Expr b, std::uint64_t steps = 4'000'000) { return prover.equal(a.id, b.id, steps); }
  bool proves_all(const Row& a, const Row& b) {
    for (std::size_t i = 0; i < a.size(); ++i) {
      if (!proves(a[i], b[i])) return false;
    }
    return true;
  }

  prove::Prover prover{store, budget};
};

TEST_F(Prover, ProvesIdentitiesOfPolynomialsAndFractions) {
  EXPECT_TRUE(proves(((x + y) * (x + y) - (x - y) * (x - y)) / 4, x * y));
  EXPECT_TRUE(proves(1 / (1 + 1 / x), x / (x + 1)));
  EXPECT_TRUE(proves(1 / (x + 1) + 1 / (y + 1), (x + y + 2) / ((x + 1) * (y + 1))));
  EXPECT_TRUE(proves(call(Op::sin, (x * x - 1) / (x - 1)), call(Op::sin, x + 1)));
  EXPECT_FALSE(proves(x * y + 0x1p-40 * y, x * y));
}

TEST_F(Prover, IsNotMisledByAResidueOfZero) { EXPECT_FALSE(proves(x + y * 0x1p61, x + y)); }

TEST_F(Prover, ProvesEveryCellOfAnOnlineSoftmaxInLinearWork) {
  EXPECT_TRUE(proves_all(softmax(row(kX, 4096)), online_softmax(row(kX, 4096))));
  EXPECT_LT(prover.spent(), 4096 * 200);
}

TEST_F(Prover, DoesNotProveASoftmaxThatForgetsToRescale) {
  EXPECT_FALSE(proves(softmax(row(kX, 8))[0], online_softmax(row(kX, 8), false)[0]));
}

TEST_F(Prover, ProvesFlashAttentionWithoutOpeningItsDotProducts) {
  const Row s = scores(2048, 64);
  EXPECT_TRUE(proves(attention(s, row(kY, 2048)), flash_attention(s, row(kY, 2048), 32)));
  EXPECT_LT(prover.spent(), 2048 * 250);
}

TEST_F(Prover, ProvesAttentionThatNormalisesAfterEachTile) {
  const Row s = scores(128, 8);
  EXPECT_TRUE(proves(attention(s, row(kY, 128)), flash_attention(s, row(kY, 128), 16, true)));
}

TEST_F(Prover, ProvesOnePassLayerNormAtAnyLength) {
  for (const int size : {3, 20, 33, 100}) {
    EXPECT_TRUE(proves_all(layer_norm(row(kX, size), false), layer_norm(row(kX, size), true))) << size;
  }
  const std::uint64_t before = prover.spent();
  EXPECT_TRUE(proves_all(layer_norm(row(kY, 4096), false), layer_norm(row(kY, 4096), true)));
  EXPECT_LT(prover.spent() - before, 4096 * 300);
}

TEST_F(Prover, ProvesWelfordAgainstTwoPasses) {
  const Row data = row(kX, 24);
  Expr mean = 0;
  Expr squares = 0;
  for (int j = 0; j < 24; ++j) {
    const Expr step = data[j] - mean;
    mean = mean + step / (j + 1);
    squares = squares + step * (data[j] - mean);
  }
  const Expr plain_mean = total(data) / 24;
  EXPECT_TRUE(proves(squares, total(each(data, [&](Expr v) { return (v - plain_mean) * (v - plain_mean); }))));
}

TEST_F(Prover, KeepsALongSumWholeUnderAnActivation) {
  const Expr u = total(row(kX, 2000)) + y;
  const Expr v = y + tree_total(row(kX, 2000));
  EXPECT_TRUE(
      proves(0.5F * u * (1 + tanh(0.75F * (u + 0.25F * u * u * u))), v / (1 + exp(-v * (1.5F + 0.375F * v * v)))));
}

TEST_F(Prover, KnowsExponentialsAndLogarithms) {
  EXPECT_TRUE(proves(tanh(x), 1 - 2 / (exp(2 * x) + 1)));
  EXPECT_TRUE(proves(tanh(x), (exp(x) - exp(-x)) / (exp(x) + exp(-x))));
  EXPECT_TRUE(proves(1 / (1 + exp(-x)), 0.5F + 0.5F * tanh(x / 2)));
  EXPECT_TRUE(proves(log(exp(x) + exp(y)), z + log(exp(x - z) + exp(y - z))));
  EXPECT_TRUE(proves(log(p * q * 6), log(2 * p) + log(3 * q)));
  EXPECT_TRUE(proves(exp(2 * log(p)), p * p));
  EXPECT_TRUE(proves(exp2(x / log(2)), exp(x)));
  EXPECT_TRUE(proves(pow(p, y), exp2(y * call(Op::log2, p))));
  EXPECT_TRUE(proves(exp(pick(x < y, x, z)), pick(x < y, exp(x), exp(z))));
  EXPECT_FALSE(proves(exp2(x), exp(x)));
  EXPECT_FALSE(proves(log(x * y), log(x) + log(y)));
  EXPECT_FALSE(proves(log(x * x), 2 * log(x)));
}

TEST_F(Prover, KnowsRootsAndPowers) {
  EXPECT_TRUE(proves(p * (1 / sqrt(p)), sqrt(p)));
  EXPECT_TRUE(proves((x * x + 1) / sqrt(x * x + 1), sqrt(x * x + 1)));
  EXPECT_TRUE(proves(sqrt((x * x + y * y) / 12), sqrt(x * x + y * y) / (2 * sqrt(3))));
  EXPECT_TRUE(proves(pow(x, 3), x * x * x));
  EXPECT_TRUE(proves(pow(p, -1.5F), 1 / (p * sqrt(p))));
  EXPECT_TRUE(proves(sqrt(x * x), abs(x)));
  EXPECT_TRUE(proves(sqrt(x * x + 2 * x * y + y * y), abs(-x - y)));
  EXPECT_TRUE(proves(abs(x) * abs(x), x * x));
  EXPECT_FALSE(proves(sqrt(x * x), x));
  EXPECT_FALSE(proves(sqrt(x * y), sqrt(x) * sqrt(y)));
}

TEST_F(Prover, MovesOnlyAPositiveScaleThroughAMaximum) {
  EXPECT_TRUE(proves(max(max(3 * x, 3 * y), 3 * z), 3 * max(x, max(z, y))));
  EXPECT_TRUE(proves(max(p * x + z, p * y + z), z + p * max(x, y)));
  EXPECT_TRUE(proves(max(-2 * x, -2 * y), -2 * min(x, y)));
  EXPECT_TRUE(proves(max(max(-3.40282347e38F, x), y), max(y, x)));
  EXPECT_TRUE(proves(pick(x > y, x, y), max(x, y)));
  EXPECT_FALSE(proves(max(z * x, z * y), z * max(x, y)));
  EXPECT_FALSE(proves(max(x, 0), x));
  EXPECT_FALSE(proves(max(max(-1e30F, x), y), max(y, x)));
}

TEST_F(Prover, KnowsSymmetriesAndFloors) {
  EXPECT_TRUE(proves(call(Op::sin, y - x), -call(Op::sin, x - y)));
  EXPECT_TRUE(proves(call(Op::cos, y - x), call(Op::cos, x - y)));
  EXPECT_TRUE(proves(call(Op::floor, x + 3), call(Op::floor, x) + 3));
  EXPECT_FALSE(proves(call(Op::floor, -x), -call(Op::floor, x)));
  EXPECT_FALSE(proves(call(Op::rint, x + 1), call(Op::rint, x) + 1));
}

TEST_F(Prover, KeepsTheArmThatAGuardedDivisionDoesNotReach) {
  const Expr quotient = 1 / pick(x < y, z, 0);
  EXPECT_FALSE(proves(pick(x < y, quotient, 7), 1 / z + pick(x < y, 0, 7)));
  EXPECT_FALSE(proves(pick(x < y, quotient, 7), pick(x < y, 1 / z, 8)));
}

TEST_F(Prover, TreatsWordsAsPolynomialsModuloTheirWidth) {
  const Expr a = at(kWord);
  const Expr b = at(kWord, 1);
  const auto plus = [](Expr u, Expr v) { return call(Op::word_add, u, v); };
  const auto times = [](Expr u, Expr v) { return call(Op::word_multiply, u, v); };
  EXPECT_TRUE(proves(times(plus(a, b), a), plus(times(a, a), times(a, b))));
  EXPECT_TRUE(
      proves(times(plus(times(a, word(65537)), b), word(65537)), plus(times(a, word(131073)), times(b, word(65537)))));
  EXPECT_TRUE(proves(call(Op::from_signed, plus(at(kIndex), word(-8))), call(Op::from_signed, at(kIndex)) - 8));
  EXPECT_FALSE(proves(call(Op::from_signed, plus(a, word(-8))), call(Op::from_signed, a) - 8));
  EXPECT_FALSE(proves(call(Op::less_signed, a, plus(a, word(1))), term::kTrue));
}

TEST_F(Prover, StopsWhenItsStepsRunOut) {
  EXPECT_FALSE(proves(total(row(kX, 4096)), tree_total(row(kX, 4096)), 1000));
  EXPECT_LT(prover.spent(), 2000);
  EXPECT_TRUE(proves(total(row(kX, 4096)), tree_total(row(kX, 4096))));
}

TEST_F(Prover, RangesShowTheSignsOfNormsAndOfSumsOfExponentials) {
  prove::Ranges ranges(store, budget);
  EXPECT_FALSE(ranges.doubtful(layer_norm(row(kX, 8), false)[0].id));
  EXPECT_FALSE(ranges.doubtful(online_softmax(row(kX, 8))[0].id));
  EXPECT_FALSE(ranges.doubtful((log(p) / max(x, 1)).id));
  EXPECT_TRUE(ranges.doubtful(layer_norm(row(kX, 8), false, -1e-5F)[0].id));
  EXPECT_TRUE(ranges.doubtful((1 / (x * x)).id));
  EXPECT_TRUE(ranges.doubtful((1 / (p - q)).id));
}

TEST_F(Prover, AQuotientByALargestMagnitudeIsBounded) {
  prove::Ranges ranges(store, budget);
  const Expr largest = max(max(abs(x), abs(y) * 2), 1e-5F);
  EXPECT_EQ(ranges.range((x / (largest / 127)).id).high, 127);
  EXPECT_EQ(ranges.range((y * (-8 / (largest + 1))).id).low, -4);
  for (const Expr& loose : {p / largest, x / (largest + -1), x / min(abs(x), abs(y)), x * y / largest, x / max(x, y)})
    EXPECT_GT(ranges.range(loose.id).high, 1e30);
}

/// Among many small random terms, the pairs that agree at one point are the likeliest to be proved wrongly.
TEST_F(Prover, NeverProvesRandomTermsThatDifferWhereTheyAreDefined) {
  constexpr std::array kUnary{Op::negate, Op::abs, Op::exp, Op::log, Op::sqrt, Op::tanh, Op::floor, Op::rint, Op::sin};
  constexpr std::array kBinary{Op::add, Op::subtract, Op::multiply, Op::multiply, Op::divide, Op::max, Op::min};
  std::mt19937 random(1);
  Row terms{x, y, p, 1, 2, -1, 0.5F, 0};
  std::vector<TermId> roots;
  const auto any = [&] { return terms[random() % std::min<std::size_t>(terms.size(), 8U << (random() % 3 * 3))]; };
  while (roots.size() < 3000) {
    const Row from{any(), any(), any(), any()};
    const auto kind = random() % 8;
    const Expr made = kind < 2   ? call(kUnary.at(random() % kUnary.size()), from[0])
                      : kind < 7 ? call(kBinary.at(random() % kBinary.size()), from[0], from[1])
                                 : pick(from[0] < from[1], from[2], from[3]);
    if (made.id.has(TermId::kNonFinite) || std::ranges::count(terms, made.id, &Expr::id) != 0) continue;
    terms.push_back(made);
    roots.push_back(made.id);
  }

  // A term's value counts only where everything under it is finite.
  exact::Evaluator evaluator(store, roots, budget);
  const term::Cone& cone = evaluator.cone();
  std::vector<std::vector<double>> values(cone.size());
  for (const Number at_x : {1.375, -2.25, 0.0, 0.5, -1.0}) {
    for (const Number at_y : {0.8125, -0.375, 0.0, 2.0, -1.0}) {
      evaluator.assign(Inputs{.tensors = {{"x", {at_x}}, {"y", {at_y}}, {"p", {1.125 + at_y}}}});
      for (term::Cone::Position i = 0; i < cone.size(); ++i) {
        const exact::Value& value = evaluator.value(i);
        bool defined = cone.term(i).sort() == term::Sort::truth ? value.is_known() : value.is_finite();
        for (const auto operand : cone.operands(i)) defined &= !std::isnan(values[operand].back());
        values[i].push_back(!defined ? NAN : value.is_finite() ? static_cast<double>(value.approximate()) : 0);
      }
    }
  }
  const auto apart = [](double a, double b) { return std::fabs(a - b) > 1e-9 * (1 + std::fabs(a)); };
  int proved = 0;
  for (std::size_t i = 0; i < roots.size(); ++i) {
    const std::vector<double>& a = values[cone.position(roots[i])];
    for (std::size_t j = 0, tried = 0; j < i && tried < 6; ++j) {
      const std::vector<double>& b = values[cone.position(roots[i - 1 - j])];
      if (std::isnan(a[0] - b[0]) || apart(a[0], b[0])) continue;
      ++tried;
      if (!proves(roots[i], roots[i - 1 - j], 100'000)) continue;
      ++proved;
      for (std::size_t k = 0; k < a.size(); ++k) ASSERT_FALSE(apart(a[k], b[k])) << i << " " << j << " at " << k;
    }
  }
  EXPECT_GT(proved, 200);
}

}  // namespace
}  // namespace kerneq::testing
