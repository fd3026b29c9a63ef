// Builds random terms beside their values at one point, and evaluates what the store made of them.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "decide/exact/evaluator.h"
#include "term/bounds.h"
#include "term/cases.h"
#include "term/linear.h"
#include "term/shallow.h"
#include "term/word_values.h"

namespace kerneq::term {
namespace {

class Simplifier : public ::testing::TestWithParam<unsigned> {
 protected:
  std::uint64_t below(std::uint64_t limit) { return random() % limit; }
  template <class List>
  auto any_of(const List& list) {
    return *(std::begin(list) + below(std::size(list)));
  }
  TermId variable(std::size_t tensor, std::int64_t element, Number value) {
    inputs.tensors[tensors[tensor].name].elements[element] = value;
    return store.variable(tensor, element);
  }
  exact::Value value_of(TermId term) { return exact::evaluate(store, term, inputs, budget); }

  struct Word {
    TermId term;
    std::uint64_t bits;
  };
  Word random_constant() {
    const std::uint64_t bits = any_of(std::array<std::uint64_t, 5>{below(34), low_mask(below(33)),
                                                                   low_mask(8) << below(25), -below(9), random()}) &
                               low_mask(32);
    return {store.word(32, bits), bits};
  }
  Word random_word(std::span<const Word> made) {
    const Word x = any_of(made);
    const Word y = below(2) == 0 ? any_of(made) : random_constant();
    const unsigned cut = 1 + below(31);
    switch (below(8)) {
      case 0: return {store.sign_extend(store.extract(x.term, 0, cut), 32), sign_extend(x.bits, cut) & low_mask(32)};
      case 1:
        return {store.make(Op::concat, store.extract(x.term, cut, 32 - cut), store.extract(y.term, 0, cut)),
                (x.bits & ~low_mask(cut)) | (y.bits & low_mask(cut))};
      case 2: {
        const Op relation = any_of(std::array{Op::word_equal, Op::less_signed, Op::less_unsigned});
        const Word then = random_constant();
        const Word otherwise = below(2) == 0 ? any_of(made) : random_constant();
        return {store.select(store.make(relation, x.term, y.term), then.term, otherwise.term),
                word_result(relation, 32, x.bits, y.bits) != 0 ? then.bits : otherwise.bits};
      }
      default: {
        const auto op = static_cast<Op>(static_cast<unsigned>(Op::word_add) + below(13));
        return {store.make(op, x.term, y.term), word_result(op, 32, x.bits, y.bits)};
      }
    }
  }

  std::mt19937_64 random{GetParam()};
  const std::vector<Tensor> tensors{
      {"x", Type::f32, {4}},
      {"n", Type::i32, {4}},
      {.name = "small", .type = Type::i32, .shape = {4}, .lower = Bound{-3}, .upper = Bound{9}}};
  Store store{tensors};
  Inputs inputs;
  Budget budget;
};

TEST_P(Simplifier, KeepsTheValuesOfWordsAndKnowsTheirRanges) {
  for (int round = 0; round < 60; ++round) {
    const auto any = static_cast<std::int32_t>(random());
    const auto small = static_cast<std::int32_t>(below(13)) - 3;
    std::vector<Word> made{{variable(1, 0, any), static_cast<std::uint32_t>(any)},
                           {variable(2, 0, small), static_cast<std::uint32_t>(small)}};
    for (int i = 0; i < 12; ++i) {
      const Word word = made.emplace_back(random_word(made));
      ASSERT_EQ(value_of(word.term).bits(), word.bits);
      const WordRange range = range_of_word(store, word.term, false);
      ASSERT_TRUE(range.low <= word.bits && word.bits <= range.high &&
                  (range.step == 0 || (word.bits - range.low) % range.step == 0));
      const auto cases = cases_of(store, word.term, 0, 1000, 16);
      if (!cases) continue;
      ASSERT_EQ(value_of(cases->outside).is_true(), word.bits > 1000);
      Number listed = 0;
      for (const Case& each : cases->inside) listed += value_of(each.condition).is_true() ? each.value + 1 : 0;
      ASSERT_EQ(listed, word.bits > 1000 ? 0 : word.bits + 1);
    }
  }
}

TEST_P(Simplifier, KnowsRangesAndLinearFormsUnderPremises) {
  for (int round = 0; round < 100; ++round) {
    const auto any = static_cast<std::int32_t>(below(2) == 0 ? random() : below(40) - 20);
    const auto small = static_cast<std::int32_t>(below(13)) - 3;
    std::vector<Word> made{{variable(1, 0, any), static_cast<std::uint32_t>(any)},
                           {variable(2, 0, small), static_cast<std::uint32_t>(small)}};
    Premises premises;
    for (int i = 0; i < 12; ++i) {
      const Word word = made.emplace_back(random_word(made));
      const Word tested = any_of(made);
      const TermId near = store.word(32, tested.bits + below(9) - 4);
      const Op relation = any_of(std::array{Op::word_equal, Op::less_signed, Op::less_unsigned});
      const TermId condition =
          below(2) == 0 ? store.make(relation, tested.term, near) : store.make(relation, near, tested.term);
      assume(store, condition, value_of(condition).is_true(), premises);

      const WordRange range = range_of_word(store, word.term, true, premises);
      const std::int64_t value = sign_extend(word.bits, 32);
      ASSERT_TRUE(range.low <= value && value <= range.high &&
                  (range.step == 0 || (value - range.low) % range.step == 0));
      const Linear form = Linear::of(store, word.term, premises);
      const std::uint64_t moving = value_of(form.in_units_of(store, 1)).bits();
      ASSERT_EQ(moving + form.constant, word.bits);
      ASSERT_TRUE(form.spread().low <= static_cast<std::int64_t>(moving) &&
                  static_cast<std::int64_t>(moving) <= form.spread().high);
    }
  }
}

TEST_P(Simplifier, FollowsIeeeOnInfinitiesAndNaN) {
  using Real = std::pair<TermId, double>;
  for (int round = 0; round < 100; ++round) {
    std::vector<Real> made{{kZero, 0},
                           {kInfinity, INFINITY},
                           {kMinusInfinity, -INFINITY},
                           {kNaN, NAN},
                           {store.literal(Type::f32, -2), -2}};
    for (int i = 0; i < 4; ++i) {
      const double value = static_cast<double>(below(5)) - 2;
      made.emplace_back(variable(0, i, value), value);
    }
    for (int i = 0; i < 10; ++i) {
      const auto [x, a] = any_of(made);
      const auto [y, b] = any_of(made);
      const auto [z, c] = any_of(made);
      const std::array<Real, 9> choices{{{store.make(Op::add, x, y), a + b},
                                         {store.make(Op::subtract, x, y), a - b},
                                         {store.make(Op::multiply, x, y), a * b},
                                         {store.make(Op::max, x, y), std::fmax(a, b)},
                                         {store.make(Op::min, x, y), std::fmin(a, b)},
                                         {store.make(Op::abs, x), std::fabs(a)},
                                         {store.select(store.make(Op::less, x, y), z, x), a < b ? c : a},
                                         {store.select(store.make(Op::less_equal, x, y), y, z), a <= b ? b : c},
                                         {store.select(store.make(Op::equal, x, y), z, y), a == b ? c : b}}};
      const auto [term, expected] = made.emplace_back(any_of(choices));
      const exact::Value actual = value_of(term);
      ASSERT_EQ(actual.is_nan(), std::isnan(expected));
      ASSERT_TRUE(std::isnan(expected) || actual.approximate() == expected) << actual.str() << " is not " << expected;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Seeds, Simplifier, ::testing::Values(1U, 2U, 3U));

}  // namespace
}  // namespace kerneq::term
