#include <set>

#include "eval/primes.h"
#include "fingerprint/terms.h"

namespace kerneq::decide {
namespace {

using Meaning = Terms;

TEST_F(Meaning, RationalIdentitiesHold) {
  EXPECT_TRUE(agree(mul(add(x, y), sub(x, y)), sub(mul(x, x), mul(y, y))));
  EXPECT_TRUE(agree(add(div(x, y), z), div(add(x, mul(y, z)), y)));
  EXPECT_TRUE(agree(div(x, number(-8)), mul(x, number(-0.125))));
  const term::Run run{.left = x, .right = y, .left_step = 1, .right_step = 1, .count = 2};
  EXPECT_TRUE(agree(store.sum({&run, 1}), mul(y, add(x, z))));
  EXPECT_TRUE(differ(div(x, number(3)), mul(x, number(1.0 / 3))));
}

TEST_F(Meaning, OnlineSoftmaxAgreesWithTheNaiveOne) {
  constexpr int kLength = 300;
  TermId greatest = x;
  TermId online = term::kOne;
  for (int k = 1; k < kLength; ++k) {
    const TermId next = max(greatest, at(k));
    online = add(mul(online, exp(sub(greatest, next))), exp(sub(at(k), next)));
    greatest = next;
  }
  TermId naive = term::kZero;
  for (int k = 0; k < kLength; ++k) naive = add(naive, exp(at(k)));
  EXPECT_TRUE(agree(div(exp(sub(y, greatest)), online), div(exp(y), naive)));
  EXPECT_TRUE(differ(div(exp(sub(y, greatest)), online), div(exp(y), sub(naive, exp(z)))));
}

TEST_F(Meaning, OtherBasesAndTanhGoThroughExpAndLog) {
  const TermId ln2 = of(Op::log, number(2));
  EXPECT_TRUE(agree(of(Op::exp2, div(x, ln2)), exp(x)));
  EXPECT_TRUE(agree(mul(of(Op::log2, x), ln2), of(Op::log, x)));
  EXPECT_TRUE(agree(of(Op::tanh, x), div(sub(exp(x), exp(neg(x))), add(exp(x), exp(neg(x))))));
  EXPECT_TRUE(differ(of(Op::exp2, x), exp(x)));
}

TEST_F(Meaning, ExponentsMayHoldDivisionsAndOtherFunctions) {
  EXPECT_TRUE(agree(squared(exp(div(x, add(y, y))), 1), exp(div(x, y))));
  EXPECT_TRUE(agree(exp(exp(add(x, y))), exp(exp(disguised(add(x, y))))));
  EXPECT_TRUE(agree(exp(of(Op::log, mul(exp(x), exp(y)))), exp(of(Op::log, exp(add(x, y))))));
  EXPECT_TRUE(differ(exp(exp(x)), exp(exp(y))));
  EXPECT_TRUE(differ(exp(exp(x)), exp(x)));
  EXPECT_TRUE(differ(exp(of(Op::tanh, x)), exp(of(Op::tanh, y))));
}

TEST_F(Meaning, MultiplesOfSomePrimesAreNotZero) {
  const eval::Lanes lanes = eval::draw_lanes(0, 16);
  TermId of_p = term::kOne;
  TermId of_q = term::kOne;
  for (std::uint32_t k = 1; k < lanes.primes; ++k) {
    of_p = mul(of_p, number(lanes.prime(k)));
    of_q = mul(of_q, number(lanes.prime(k) >> 1U));
  }
  EXPECT_TRUE(differ(mul(x, of_p), term::kZero));
  EXPECT_TRUE(differ(exp(mul(x, of_q)), term::kOne));
}

TEST_F(Meaning, PowersOfTwoNeverComeRound) {
  for (const int k : {1, 29, 30, 31, 32, 61, 64, 128, 1000}) {
    EXPECT_TRUE(differ(mul(x, number(std::ldexp(1, k))), x));
    EXPECT_TRUE(differ(add(x, number(std::ldexp(1, -k))), x));
    EXPECT_TRUE(differ(squared(x, k), x));
    EXPECT_TRUE(differ(squared(exp(x), k), term::kOne));
  }
}

TEST_F(Meaning, HashedFunctionsAreAllDifferentAndSeeOnlyValues) {
  const auto applied = [&](TermId a, TermId word) {
    std::vector<TermId> terms{a,
                              of(Op::pow, a, y),
                              of(Op::pow, y, a),
                              store.to_bits(a, Type::f16),
                              store.to_bits(a, Type::bf16),
                              store.from_bits(word, Type::f32),
                              store.sign_extend(word, 64),
                              store.zero_extend(word, 64),
                              store.extract(word, 1, 8),
                              store.extract(word, 2, 8),
                              of(Op::from_signed, word),
                              of(Op::from_unsigned, word)};
    for (const Op op : {Op::abs, Op::log, Op::log2, Op::sqrt, Op::sin, Op::cos, Op::erf, Op::floor, Op::rint}) {
      terms.push_back(of(op, a));
    }
    for (const Op op : {Op::to_signed, Op::to_unsigned}) terms.push_back(store.to_integer(op, a, 32));
    for (const Op op : {Op::less, Op::less_equal, Op::equal, Op::differs}) terms.push_back(of(op, a, y));
    for (auto op = Op::word_add; op <= Op::concat; op = Op(static_cast<int>(op) + 1)) terms.push_back(of(op, word, j));
    for (const Op op : {Op::word_equal, Op::less_unsigned, Op::less_signed}) terms.push_back(of(op, word, j));
    return terms;
  };
  std::vector<TermId> roots = applied(x, i);
  const std::size_t count = roots.size();
  const TermId same_as_i = of(Op::word_subtract, of(Op::word_multiply, i, store.word(32, 3)), of(Op::word_add, i, i));
  for (const TermId term : applied(disguised(x), same_as_i)) roots.push_back(term);
  const term::Cone cone(store, roots);
  const Fingerprints prints(store, cone, roots, {}, budget);
  std::set<Digest> digests;
  for (std::size_t k = 0; k < count; ++k) {
    EXPECT_EQ(prints.compare(roots[k], roots[count + k]), Agreement::agree) << k;
    digests.insert(prints.digest(roots[k]).value());
  }
  EXPECT_EQ(digests.size(), count);
}

TEST_F(Meaning, ConditionsDependOnTheDifferenceAndTheRelation) {
  const TermId below = of(Op::less, x, y);
  const TermId other = of(Op::less, z, x);
  EXPECT_TRUE(agree(below, of(Op::less, add(x, z), add(y, z))));
  EXPECT_TRUE(agree(of(Op::equal, x, y), of(Op::equal, sub(y, x), term::kZero)));
  EXPECT_TRUE(agree(store.select(store.either(below, other), x, z), store.select(below, x, store.select(other, x, z))));
  EXPECT_TRUE(agree(mul(z, store.select(below, x, y)), store.select(below, mul(z, x), mul(z, y))));
  EXPECT_TRUE(differ(store.select(below, x, z), store.select(of(Op::less_equal, x, y), x, z)));
  EXPECT_TRUE(differ(store.select(of(Op::equal, x, y), z, x), x));
}

TEST_F(Meaning, TestsForNaNAreNotCancelled) {
  const auto is_number = [&](TermId a) { return of(Op::equal, of(Op::sqrt, a), of(Op::sqrt, a)); };
  EXPECT_TRUE(differ(is_number(x), is_number(y)));
  EXPECT_TRUE(differ(of(Op::less_equal, of(Op::sqrt, x), y), store.negation(of(Op::less, y, of(Op::sqrt, x)))));
}

TEST_F(Meaning, InfinitiesAndNaNAreDistinct) {
  const auto masked = [&](TermId arm) { return store.select(of(Op::less, x, y), arm, z); };
  EXPECT_TRUE(differ(masked(term::kInfinity), masked(term::kMinusInfinity)));
  EXPECT_TRUE(differ(masked(term::kInfinity), masked(term::kNaN)));
  EXPECT_TRUE(differ(masked(term::kNaN), masked(term::kZero)));
}

TEST_F(Meaning, WordsArePolynomialsOnlyWithinOneWidth) {
  const auto wide = [&](TermId word) { return store.sign_extend(word, 64); };
  EXPECT_TRUE(agree(of(Op::shift_left, of(Op::word_add, i, j), store.word(32, 1)),
                    of(Op::word_add, of(Op::word_add, i, i), of(Op::word_add, j, j))));
  EXPECT_TRUE(agree(of(Op::word_multiply, i, store.word(32, 0xffffffff)), of(Op::word_subtract, store.word(32, 0), i)));
  EXPECT_TRUE(differ(wide(of(Op::word_add, i, j)), of(Op::word_add, wide(i), wide(j))));
  EXPECT_TRUE(differ(of(Op::from_signed, of(Op::word_add, i, j)), add(of(Op::from_signed, i), of(Op::from_signed, j))));
  const auto low_byte = [&](TermId word) { return store.extract(word, 0, 8); };
  EXPECT_TRUE(agree(low_byte(of(Op::word_add, i, j)), of(Op::word_add, low_byte(i), low_byte(j))));
  EXPECT_TRUE(differ(wide(low_byte(i)), wide(i)));
  EXPECT_TRUE(differ(store.zero_extend(low_byte(i), 32), i));
  EXPECT_TRUE(differ(of(Op::from_unsigned, low_byte(i)), of(Op::from_unsigned, i)));
  EXPECT_TRUE(differ(store.word(32, 1), store.word(64, 1)));
}

TEST_F(Meaning, AMarkIsRefused) { EXPECT_THROW(compare(store.mark(term::Sort::real, 0, 0), x), Undecided); }

}  // namespace
}  // namespace kerneq::decide
