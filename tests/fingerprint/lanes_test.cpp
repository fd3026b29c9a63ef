#include "eval/primes.h"
#include "fingerprint/terms.h"

namespace kerneq::decide {
namespace {

struct LanesTest : Terms {
  std::optional<double> bound(TermId term, std::uint64_t pairs = 1) {
    return read(term, x, [](const Fingerprints& prints) { return prints.log2_error_bound(); }, {.total_pairs = pairs});
  }
  std::uint64_t work(TermId term) {
    return read(term, x, [](const Fingerprints& prints) { return prints.modular_multiplications(); });
  }
};

TEST_F(LanesTest, ADivisorThatIsZeroInOneLaneOnlyDropsThatLane) {
  const TermId prime = number(eval::draw_lanes(0, 16).prime(3));
  EXPECT_TRUE(agree(mul(div(x, prime), prime), x));
  EXPECT_TRUE(agree(
      exp(mul(div(x, number(eval::draw_lanes(0, 16).prime(3) >> 1U)), number(eval::draw_lanes(0, 16).prime(3) >> 1U))),
      exp(x)));
}

TEST_F(LanesTest, ManyDroppedLanesGiveNoAnswer) {
  const eval::Lanes lanes = eval::draw_lanes(0, 16);
  TermId quotient = x;
  for (std::uint32_t k = 0; k < 5; ++k) quotient = div(quotient, number(lanes.prime(k)));
  EXPECT_EQ(compare(quotient, quotient), Agreement::too_few_lanes);
}

TEST_F(LanesTest, ADivisorThatIsAlwaysZeroSpoilsOnlyItsUsers) {
  const TermId spoiled = add(div(x, sub(y, disguised(y))), z);
  const std::array roots{spoiled, add(x, z), div(mul(x, y), y), x};
  const term::Cone cone(store, roots);
  const Fingerprints prints(store, cone, roots, {}, budget);
  EXPECT_EQ(prints.compare(roots[0], roots[1]), Agreement::too_few_lanes);
  EXPECT_EQ(prints.compare(roots[2], roots[3]), Agreement::agree);
}

TEST_F(LanesTest, InnerNodesHaveDigestsOnRequest) {
  const auto inner = [&](const Fingerprints& prints) { return prints.compare(disguised(x), x); };
  EXPECT_EQ(read(exp(disguised(x)), exp(x), inner, {.inner_nodes = true}), Agreement::agree);
  EXPECT_EQ(read(exp(disguised(x)), exp(x), inner), Agreement::too_few_lanes);
}

TEST_F(LanesTest, TheBoundIsBelowTheTargetAndGrowsWithThePairs) {
  const TermId term = div(max(mul(x, number(0.1)), y), of(Op::sqrt, z));
  EXPECT_LE(bound(term, 1U << 30U).value(), -64);
  EXPECT_LT(bound(term).value(), bound(term, 1U << 30U).value());
}

TEST_F(LanesTest, AHighDegreeGetsMoreLanes) {
  EXPECT_EQ(work(squared(x, 10)), 10U * 16);
  EXPECT_GT(work(squared(x, 23)), 23U * 16);
  EXPECT_LE(bound(squared(x, 23)).value(), -64);
}

TEST_F(LanesTest, NoBoundIsClaimedWhereNoneIsKnown) {
  EXPECT_EQ(bound(add(exp(x), exp(y))), std::nullopt);
  EXPECT_EQ(bound(squared(x, 200)), std::nullopt);
  EXPECT_EQ(bound(mul(x, squared(number(3), 200))), std::nullopt);
}

TEST_F(LanesTest, SimdChangesNoDigest) {
  const TermId root = div(exp(max(x, y)), of(Op::sin, z));
  const term::Cone cone(store, {&root, 1});
  EXPECT_EQ(Fingerprints(store, cone, {&root, 1}, {.simd = false}, budget).digest(root).value(),
            Fingerprints(store, cone, {&root, 1}, {}, budget).digest(root).value());
}

}  // namespace
}  // namespace kerneq::decide
