#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::HasSubstr;

class Order : public Launches {
 protected:
  Order() {
    tensor("x", "in", 192);
    tensor("out", "out", 64, "f32", "fill = 0");
    tensor("count", "out", 1, "i32", "fill = 0");
  }
};

TEST_F(Order, AReadRacesWithAWriteThatIsExecutedLater) {
  ASSERT_EQ(verdict("read_then_overwritten 1 32 x out 1"), "race");
  const auto& race = std::get<Unsafe>(report.verdict);
  ASSERT_EQ(race.accesses.size(), 2);
  EXPECT_EQ(race.accesses[0].action, "read");
  EXPECT_EQ(race.accesses[1].action, "write");
  EXPECT_EQ(race.accesses[1].thread[0], race.accesses[0].thread[0] ^ 1U);
  EXPECT_EQ(race.accesses[1].where.line, race.accesses[0].where.line + 1);
  EXPECT_THAT(race.memory, HasSubstr("shared array staged"));
}

TEST_F(Order, ARacingValueThatReachesNothingIsNoFault) {
  EXPECT_EQ(verdict("read_then_overwritten 1 32 x out 0"), "safe");
}

TEST_F(Order, AWarpSyncOrdersOnlyItsMembers) {
  EXPECT_EQ(verdict("swap_in_halves 1 32 x out 15"), "safe");
  EXPECT_EQ(verdict("swap_in_halves 1 32 x out 16"), "race");
}

TEST_F(Order, AShuffleOrdersNothing) { EXPECT_EQ(verdict("shuffle_as_barrier 1 32 x out"), "race"); }

TEST_F(Order, StoresThatAreEqualOverTheRealsDoNotRace) {
  EXPECT_EQ(verdict("store_one_value_two_ways 3 2 x out"), "safe");
}

TEST_F(Order, AStoreThatItsThreadOverwritesDoesNotRaceForTheResult) {
  EXPECT_EQ(verdict("store_twice 2 32 out"), "safe");
}

TEST_F(Order, CtasThatEndWithTheSameValueCanStillRace) {
  EXPECT_EQ(verdict("zero_then_count 1 32 count"), "safe");
  ASSERT_EQ(verdict("zero_then_count 4 32 count"), "race");
  const auto& race = std::get<Unsafe>(report.verdict);
  EXPECT_EQ(race.memory, "count[0]");
  EXPECT_NE(race.accesses.at(0).cta, race.accesses.at(1).cta);
}

TEST_F(Order, AtomicsCommuteOnlyWithTheirOwnKind) {
  EXPECT_EQ(verdict("add_or_max 2 32 count 0"), "safe");
  EXPECT_EQ(verdict("add_or_max 1 32 count 1"), "race");
}

TEST_F(Order, IntegerAtomicsForEachSignMakeAnExtremumOfFloats) {
  tensor("best", "inout", 1);
  for (const auto& [grid, block] : {std::pair{1, 32}, {8, 1}, {2, 32}}) {
    const int count = grid * block;
    for (const int least : {0, 1}) {
      const std::string candidate = fmt::format("extremum_by_sign {} {} x best {} 0", grid, block, least);
      EXPECT_EQ(verdict(fmt::format("extremum_in_turn 1 1 x best {} {}", count, least), candidate), "equivalent");
      EXPECT_EQ(verdict(fmt::format("extremum_in_turn 1 1 x best {} {}", count - 1, least), candidate), "inequivalent");
    }
  }
}

TEST_F(Order, AnExtremumOfBitsIsNotOneOfFloatsAtZeroOrNaN) {
  tensor("best", "inout", 1);
  tensor("spoilt", "inout", 1, "f32", "fill = nan");
  EXPECT_NE(verdict("extremum_in_turn 1 1 x best 4 0", "extremum_by_sign 2 2 x best 0 1"), "equivalent");
  EXPECT_NE(verdict("extremum_in_turn 1 1 x spoilt 4 0", "extremum_by_sign 2 2 x spoilt 0 0"), "equivalent");
}

TEST_F(Order, OnlyTheSignBitSortsAComputedZero) {
  tensor("best", "inout", 1);
  tensor("factor", "in", 4);
  const std::string reference = "greatest_product 1 1 x factor best 4";
  EXPECT_EQ(verdict(reference, "greatest_product_by_bits 2 2 x factor best"), "equivalent");
  EXPECT_EQ(verdict(reference, "greatest_product_by_value 2 2 x factor best"), "inequivalent");
  tensor("zeros", "in", 4, "f32", "fill = 0");
  EXPECT_EQ(verdict("greatest_product 1 1 x zeros best 4", "greatest_product_by_value 2 2 x zeros best"),
            "inequivalent");
}

TEST_F(Order, AtomicsOnDifferentBitsAreNoRace) {
  EXPECT_THAT(verdict("set_or_clear 1 8 count"), ::testing::HasSubstr("order of the atomics"));
  EXPECT_THAT(verdict("set_or_clear 8 1 count"), ::testing::HasSubstr("order of the atomics"));
}

TEST_F(Order, AnAtomicCommutesOnlyWithinItsScope) {
  EXPECT_EQ(verdict("count_within_cta 1 64 count"), "safe");
  EXPECT_EQ(verdict("count_within_cta 2 64 count"), "race");
}

TEST_F(Order, UsingWhatAnAtomicReturnsIsUnknownUnlessItIsOrdered) {
  tensor("tickets", "inout", 64, "i32");
  EXPECT_EQ(verdict("take_ticket 1 1 count tickets"), "safe");
  EXPECT_THAT(verdict("take_ticket 1 32 count tickets"), HasSubstr("order of the atomics"));
  EXPECT_THAT(verdict("take_ticket 32 1 count tickets"), HasSubstr("order of the atomics"));
}

TEST_F(Order, BarriersUnderABranchOnDataOrderWhatIsOnTheirPath) {
  tensor("mask", "in", 3);
  EXPECT_EQ(verdict("skip_masked_tiles 1 64 x mask out 1"), "safe");
  ASSERT_EQ(verdict("skip_masked_tiles 1 64 x mask out 0"), "race");
  EXPECT_TRUE(std::get<Unsafe>(report.verdict).inputs);
}

TEST_F(Order, AShuffleUnderABranchOnDataCanDeadlock) {
  EXPECT_EQ(verdict("shuffle_if_positive 1 32 x out"), "deadlock");
}

}  // namespace
}  // namespace kerneq::testing
