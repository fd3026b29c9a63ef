#include "decide/smt/solver.h"

#include <cfloat>
#include <random>

#include "decide/exact/evaluator.h"
#include "exact/terms.h"
#include "term/ops.h"
#include "term/rules.h"

namespace kerneq::testing {
namespace {

using term::kOne;
using term::kZero;

class Smt : public Terms {
 protected:
  static std::string name(const smt::Outcome& outcome) {
    if (const auto* gave_up = std::get_if<smt::GaveUp>(&outcome)) return gave_up->reason;
    return std::holds_alternative<smt::Possible>(outcome) ? "yes" : "no";
  }
  std::string can_differ(TermId a, TermId b, const std::vector<TermId>& cuts = {}) {
    return name(solver.can_differ(store, {a, b}, cuts));
  }
  std::string can_hold(TermId condition, const std::vector<TermId>& cuts = {}) {
    return name(solver.can_hold(store, condition, cuts));
  }
  TermId widened(TermId byte) { return store.zero_extend(byte, 32); }

  smt::Solver solver{budget};
};

TEST_F(Smt, AThresholdMattersOnlyWhereThePiecesPart) {
  EXPECT_EQ(can_differ(make(Op::max, x(), kZero), pick(at_most(kZero, x()), x(), kZero)), "no");
  EXPECT_EQ(can_differ(pick(less(kZero, x()), y(), kZero), pick(at_most(kZero, x()), y(), kZero)), "yes");
}

TEST_F(Smt, BoundsAndTheRangesOfTypesAreAssumed) {
  EXPECT_EQ(can_hold(at_most(of(kPositive), kZero)), "no");
  EXPECT_EQ(can_hold(at_most(of(kLambda), kZero)), "yes");
  EXPECT_EQ(can_hold(make(Op::less_signed, i32(50), of(kCount))), "no");
  EXPECT_EQ(can_hold(make(Op::less_unsigned, i32(50), of(kCount))), "yes");
  EXPECT_EQ(can_differ(make(Op::max, x(), f32(-FLT_MAX)), x()), "no");
}

TEST_F(Smt, ARoundingIsMonotonicAndNearButNotTheIdentity) {
  EXPECT_EQ(can_differ(round(add(x(), y())), add(x(), y())), "yes");
  EXPECT_EQ(can_hold(store.both(less(x(), y()), less(round(y()), round(x())))), "no");
  EXPECT_EQ(can_hold(store.both(less(x(), kOne), less(f32(1.01F), round(x())))), "no");
  const term::Stamp fusable{term::Accuracy::fusable};
  EXPECT_EQ(can_hold(store.both(less(x(), y()), less(round(y(), fusable), round(x(), fusable)))), "yes");
}

TEST_F(Smt, ARoundingStaysBetweenItsRoundedEnds) {
  const TermId count = make(Op::min, make(Op::from_signed, of(kCount)), f32(30));
  EXPECT_EQ(can_hold(less(f32(3), round(mul(count, f32(0.1F))))), "no");
  EXPECT_EQ(can_hold(less(f32(3), mul(count, f32(0.1F)))), "yes");
}

TEST_F(Smt, AGuardedDivisionDoesNotHideTheOtherArm) {
  const auto guarded = [&](float other) { return pick(equal(x(), kZero), f32(other), div(kOne, x())); };
  EXPECT_EQ(can_differ(guarded(5), guarded(7)), "yes");
}

TEST_F(Smt, AnInfinityThatTurnsFiniteAgainHidesNothing) {
  const TermId capped = make(Op::min, div(kOne, x()), f32(5));
  EXPECT_EQ(can_differ(capped, pick(equal(x(), kZero), f32(7), capped)), "yes");
}

TEST_F(Smt, PairsAreComparedWhereTheyAreDefined) {
  EXPECT_EQ(can_differ(div(mul(x(), y()), y()), x()), "no");
  EXPECT_EQ(can_differ(div(of(kPositive), make(Op::sqrt, of(kPositive))), make(Op::sqrt, of(kPositive))), "no");
}

TEST_F(Smt, ANaNCanMakeAConditionTrue) {
  const auto unordered = [&](TermId q) { return store.negation(store.either(less(q, kOne), at_most(kOne, q))); };
  EXPECT_EQ(can_hold(unordered(div(x(), y()))), "yes");
  EXPECT_EQ(can_hold(unordered(div(x(), y())), {div(x(), y())}), "yes");
  EXPECT_EQ(can_hold(unordered(div(x(), add(kOne, make(Op::exp, y()))))), "no");
}

TEST_F(Smt, InfinitiesAreToldApart) {
  const TermId masked = pick(less(x(), kZero), term::kMinusInfinity, y());
  EXPECT_EQ(can_differ(masked, pick(at_most(kZero, x()), y(), term::kMinusInfinity)), "no");
  EXPECT_EQ(can_differ(masked, pick(less(x(), kZero), term::kInfinity, y())), "yes");
}

TEST_F(Smt, ACutForgetsWhatIsUnderIt) {
  const TermId square = mul(x(), x());
  EXPECT_EQ(can_hold(less(add(square, kOne), kZero)), "no");
  const TermId size = make(Op::abs, dot(x(), y(), 4096));
  EXPECT_EQ(can_hold(less(add(size, kOne), kZero), {size}), "yes");
}

TEST_F(Smt, ArgmaxNeedsItsTieRule) {
  EXPECT_EQ(can_differ(argmax_in_order(), argmax_by_halving(true)), "no");
  EXPECT_EQ(can_differ(argmax_in_order(), argmax_by_halving(false)), "yes");
}

TEST_F(Smt, TheBitsOfABallotCountItsVotes) {
  TermId count = i32(0);
  TermId ballot = i32(0);
  TermId all = term::kTrue;
  for (int lane = 0; lane < 32; ++lane) {
    count = make(Op::word_add, count, pick(less(kZero, x(lane)), i32(1), i32(0)));
    ballot = make(Op::word_or, ballot, pick(less(kZero, x(lane)), i32(1 << lane), i32(0)));
    all = store.both(all, less(kZero, x(lane)));
  }
  TermId population = i32(0);
  for (unsigned bit = 0; bit < 32; ++bit) {
    population = make(Op::word_add, population, widened(store.extract(ballot, bit, 1)));
  }
  EXPECT_EQ(can_differ(count, population), "no");
  EXPECT_EQ(can_differ(make(Op::word_equal, count, i32(31)), all), "yes");
  EXPECT_EQ(can_differ(make(Op::word_equal, count, i32(32)), all), "no");
  EXPECT_EQ(can_differ(make(Op::less_signed, i32(0), count), store.negation(make(Op::word_equal, ballot, i32(0)))),
            "no");
}

TEST_F(Smt, ANibbleMayBeOffsetBeforeOrAfterItsConversion) {
  const TermId nibble = make(Op::word_and, make(Op::shift_right_unsigned, widened(of(kByte)), i32(4)), i32(15));
  const TermId before = mul(make(Op::from_signed, make(Op::word_subtract, nibble, i32(8))), x());
  EXPECT_EQ(can_differ(before, sub(mul(make(Op::from_unsigned, nibble), x()), mul(f32(8), x()))), "no");
  EXPECT_EQ(can_differ(before, mul(sub(make(Op::from_unsigned, nibble), f32(7)), x())), "yes");
}

TEST_F(Smt, AGatherIsAMaskedSum) {
  TermId chain = kZero;
  TermId sum = kZero;
  for (int j = 0; j < 50; ++j) {
    chain = pick(make(Op::word_equal, of(kCount), i32(j)), x(j), chain);
    sum = add(sum, pick(make(Op::word_equal, of(kCount), i32(j)), x(j), kZero));
  }
  EXPECT_EQ(can_differ(chain, sum), "no");
}

TEST_F(Smt, LongMaximaOfOneSetAreEqual) {
  EXPECT_EQ(can_differ(max_of(0, 99), max_of(99, 0)), "no");
  EXPECT_NE(can_differ(max_of(0, 99), max_of(98, 0)), "no");
}

TEST_F(Smt, AClampedIndexStaysInRange) {
  const TermId clamped = make(Op::min, make(Op::max, x(), kZero), f32(7));
  const TermId index = store.to_integer(Op::to_signed, make(Op::floor, clamped), 32);
  EXPECT_EQ(can_hold(make(Op::less_unsigned, i32(7), index)), "no");
  EXPECT_EQ(can_hold(make(Op::less_unsigned, i32(6), index)), "yes");
}

TEST_F(Smt, ALimitIsAnOutcomeWithAReason) {
  EXPECT_EQ(name(solver.can_differ(store, {argmax_in_order(), argmax_by_halving(true)}, {}, {.steps = 100})),
            "the solver reached its limit");
  EXPECT_EQ(name(solver.can_hold(store, less(dot(x(), y(), 4096), kOne), {}, {.terms = 100})),
            "the terms are too large for the solver");
  EXPECT_EQ(can_hold(less(x(), y())), "yes");
}

TEST_F(Smt, WordOperationsMeanWhatTheEvaluatorComputes) {
  std::mt19937_64 random(2);
  const std::vector<std::uint64_t> bytes{0, 1, 3, 7, 8, 127, 128, 200, 255};
  for (int trial = 0; trial < 130; ++trial) {
    const auto op = static_cast<Op>(static_cast<int>(Op::word_add) + trial % 13);
    const TermId word = make(op, of(kByte, 0), of(kByte, 1));
    Inputs inputs;
    TermId pinned = term::kTrue;
    for (const int i : {0, 1}) {
      const std::uint64_t byte = bytes[random() % bytes.size()];
      inputs.tensors["byte"].elements[i] = byte;
      pinned = store.both(pinned, make(Op::word_equal, of(kByte, i), store.word(8, byte)));
    }
    const TermId expected = store.word(8, exact::evaluate(store, word, inputs, budget).bits());
    EXPECT_EQ(can_hold(store.both(pinned, store.negation(make(Op::word_equal, word, expected)))), "no") << trial;
  }
}

TEST_F(Smt, NoConditionThatHoldsAtAPointIsImpossibleThere) {
  std::mt19937_64 random(3);
  const std::vector binary{Op::add, Op::subtract, Op::multiply, Op::divide, Op::max, Op::min};
  const std::vector<Op> functions = term::ops_of(term::Family::function);
  int decided = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::vector pool{x(), y(), f32(2), f32(-0.5F)};
    const auto any = [&] { return pool[pool.size() - 1 - random() % 4]; };
    for (int i = 0; i < 5; ++i) {
      const TermId a = any();
      const TermId b = any();
      switch (random() % 7) {
        case 0:
        case 1: pool.push_back(make(functions[random() % functions.size()], a)); break;
        case 2: pool.push_back(pick(less(a, b), x(), a)); break;
        case 3: pool.push_back(make(Op::from_signed, store.to_integer(Op::to_signed, make(Op::rint, a), 8))); break;
        case 4: pool.push_back(make(Op::pow, store.split(a).finite, store.split(b).finite)); break;
        default: pool.push_back(make(binary[random() % binary.size()], a, b));
      }
    }
    const float x0 = static_cast<float>(random() % 7) / 2 - 1.5F;
    const float y0 = static_cast<float>(random() % 3) - 1;
    const TermId condition = at_most(pool.back(), any());
    const exact::Value holds = exact::evaluate(store, condition, at(x0, y0), budget);
    if (!holds.is_known()) continue;
    const TermId pinned = store.both(equal(x(), f32(x0)), equal(y(), f32(y0)));
    const TermId truth = holds.is_true() ? condition : store.negation(condition);
    EXPECT_NE(can_hold(store.both(pinned, truth)), "no") << trial;
    decided += can_hold(store.both(pinned, store.negation(truth))) == "no" ? 1 : 0;
  }
  EXPECT_GT(decided, 100);
}

}  // namespace
}  // namespace kerneq::testing
