#include "term/store.h"

#include <gtest/gtest.h>

#include "term/copy.h"
#include "term/marks.h"
#include "term/references.h"
#include "term/sum.h"

namespace kerneq::term {
namespace {

class Terms : public ::testing::Test {
 protected:
  TermId x(std::int64_t element) { return store.variable(0, element); }

  const std::vector<Tensor> tensors{{"x", Type::f32, {1 << 20}}, {"h", Type::bf16, {8}}};
  Store store{tensors};
  const TermId junk = store.mark(Sort::real, 0, 7);
  const TermId positive = store.make(Op::less, kZero, x(0));
};

TEST_F(Terms, EqualTermsAreOneNode) { EXPECT_EQ(store.make(Op::add, x(0), x(1)), store.make(Op::add, x(1), x(0))); }

TEST_F(Terms, AStridedDotProductIsOneRun) {
  SumBuilder builder(store);
  for (int i = 0; i < 1000; ++i) builder.add(x(i), x(1000 + 64 * i));
  EXPECT_EQ(store.runs(builder.finish()).size(), 1);
}

TEST_F(Terms, SimplifyingKeepsMarksAndPartialOperations) {
  EXPECT_EQ(store.make(Op::multiply, kZero, x(0)), kZero);
  EXPECT_TRUE(store.make(Op::multiply, kZero, junk).has(TermId::kMarked));
  EXPECT_TRUE(store.make(Op::subtract, junk, junk).has(TermId::kMarked));
  EXPECT_TRUE(store.make(Op::add, kMinusInfinity, junk).has(TermId::kMarked));
  EXPECT_TRUE(store.make(Op::multiply, kZero, store.make(Op::divide, kOne, x(0))).has(TermId::kPartial));
}

TEST_F(Terms, AMarkMayStandForNan) {
  const TermId seeded = store.make(Op::max, kMinusInfinity, store.select(positive, junk, x(1)));
  EXPECT_EQ(store.op(seeded), Op::max);
  EXPECT_EQ(Marks(store).clean(seeded), x(1));
}

TEST_F(Terms, AReferenceMayBeUndefinedIfWhatItHidesMay) {
  Store earlier{tensors};
  const TermId input = earlier.variable(earlier.add_stream(0), 0);
  const TermId root = Reference{&earlier, earlier.make(Op::sqrt, input), {x(0)}}.in(store);
  const TermId power = Reference{&earlier, earlier.make(Op::exp, input), {x(0)}}.in(store);
  EXPECT_NE(store.make(Op::max, kMinusInfinity, root), root);
  EXPECT_EQ(store.make(Op::max, kMinusInfinity, power), power);
  for (const TermId reference : {root, power})
    EXPECT_EQ(store.remake(store, reference, store.operands(reference)), reference);
}

TEST_F(Terms, AMarkIsReachedOnlyWhereItIsSelected) {
  Marks marks(store);
  const TermId chosen = store.make(Op::add, x(1), store.select(positive, junk, x(2)));
  EXPECT_EQ(marks.reached(chosen), positive);
  EXPECT_EQ(marks.clean(chosen), store.make(Op::add, x(1), x(2)));
}

TEST_F(Terms, InfinityLessInfinityIsNotZero) {
  EXPECT_EQ(store.make(Op::subtract, kMinusInfinity, kMinusInfinity), kNaN);
  EXPECT_EQ(store.make(Op::exp, store.select(positive, kMinusInfinity, x(1))),
            store.select(positive, kZero, store.make(Op::exp, x(1))));
}

TEST_F(Terms, InfinityTimesTheReciprocalOfALiteralIsAnInfinity) {
  const auto over = [&](double divisor) {
    const TermId reciprocal = store.make(Op::divide, store.literal(Type::f32, 1), store.literal(Type::f32, divisor));
    return store.make(Op::multiply, reciprocal, kMinusInfinity);
  };
  EXPECT_EQ(over(30), kMinusInfinity);
  EXPECT_EQ(over(-30), kInfinity);
}

TEST_F(Terms, PackedHalvesComeOutAsTheyWentIn) {
  const TermId low = store.variable(1, 0);
  const TermId high = store.variable(1, 1);
  const TermId pair = store.make(Op::concat, store.to_bits(high, Type::bf16), store.to_bits(low, Type::bf16));
  EXPECT_EQ(store.from_bits(store.make(Op::shift_left, pair, store.word(32, 16)), Type::f32), low);
  EXPECT_EQ(store.from_bits(store.make(Op::word_and, pair, store.word(32, 0xffff0000)), Type::f32), high);
}

TEST_F(Terms, SignMasksAreAbsAndNegation) {
  const TermId bits = store.to_bits(x(0), Type::f32);
  EXPECT_EQ(store.from_bits(store.make(Op::word_and, bits, store.word(32, 0x7fffffff)), Type::f32),
            store.make(Op::abs, x(0)));
  EXPECT_EQ(store.from_bits(store.make(Op::word_xor, bits, store.word(32, 0x80000000)), Type::f32),
            store.make(Op::negate, x(0)));
}

TEST_F(Terms, AChainAMillionDeepIsCopiedWithItsStreamMoved) {
  constexpr int kDepth = 1'000'000;
  TermId chain = x(0);
  for (int i = 1; i < kDepth; ++i) chain = store.make(Op::subtract, chain, x(i));
  Store target(tensors);
  const TermId copy = Copier(store, target, [&](StreamId stream) { return target.variable(stream, 5); }).copy(chain);
  EXPECT_EQ(target.operands(copy)[1], target.variable(0, kDepth + 4));
}

}  // namespace
}  // namespace kerneq::term
