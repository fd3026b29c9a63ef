#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::StartsWith;

class Protocols : public Launches {
 protected:
  Protocols() {
    source = "protocols.cu";
    tensor("x", "in", 4096);
    tensor("out", "inout", 64);
    tensor("parts", "scratch", 4096);
    tensor("zero", "scratch", 1, "f32", "fill = 0");
    tensor("flags", "scratch", 8, "i32", "fill = 0");
  }
};

TEST_F(Protocols, ACasLoopThatAddsOrTakesAMaximumIsThatAtomic) {
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 256", "cas_add 4 64 x out"), "equivalent");
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 255", "cas_add 4 64 x out"), "inequivalent");
  EXPECT_EQ(verdict("serial_max 1 1 x out 8", "cas_max 4 2 x out"), "equivalent");
}

TEST_F(Protocols, AtomicAddOfBf16IsUnderstoodWhereItIsALoop) {
  tensor("h", "in", 64, "bf16");
  tensor("sum", "inout", 1, "bf16");
  EXPECT_EQ(verdict("serial_sum<__nv_bfloat16> 1 1 h sum 64", "bf16_add 2 32 h sum"), "equivalent");
}

TEST_F(Protocols, ASwapWhoseOrderCanMatterIsUnknown) {
  EXPECT_THAT(verdict("cas_horner 2 2 x out"), StartsWith("unknown"));
  EXPECT_THAT(verdict("cas_prefix 2 2 x zero out"), StartsWith("unknown"));
}

TEST_F(Protocols, ASwapThatNeverRetriesRaces) { EXPECT_EQ(verdict("cas_once 2 1 x out"), "race"); }

TEST_F(Protocols, AdditionsUnderOneLockCommute) {
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 96", "locked_add 3 32 x out flags 1 3"), "equivalent");
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 96", "locked_add_in_loop 3 32 x out flags"), "equivalent");
  EXPECT_EQ(verdict("add_rows 1 64 x out 5", "locked_rows 5 64 x out flags 1"), "equivalent");
}

TEST_F(Protocols, WhatALockDoesNotCoverRaces) {
  EXPECT_EQ(verdict("locked_add 2 1 x out flags 1 1"), "race");
  EXPECT_EQ(verdict("locked_add 2 1 x out flags 1 2"), "race");
  EXPECT_EQ(verdict("locked_add 2 1 x out flags 2 3"), "race");
  EXPECT_EQ(verdict("locked_rows 2 64 x out flags 0"), "race");
}

TEST_F(Protocols, ALockWhoseOrderMattersOrThatStaysHeldIsUnknown) {
  EXPECT_THAT(verdict("locked_store 2 1 x out flags"), StartsWith("unknown"));
  EXPECT_THAT(verdict("locked_for_ever 2 1 x out flags"), HasSubstr("still held"));
}

TEST_F(Protocols, AFlagOrdersCtasOnlyWithReleaseAndAcquire) {
  EXPECT_EQ(verdict("add_rows 1 64 x out 5", "rows_in_turn 5 64 x out flags 1"), "equivalent");
  EXPECT_THAT(report.assumptions, Not(::testing::Contains(HasSubstr("CTAs"))));
  EXPECT_EQ(verdict("rows_in_turn 5 64 x out flags 0"), "race");
}

TEST_F(Protocols, AWaitForACountCoversAllThatCountedAndNoFewer) {
  EXPECT_EQ(verdict("add_reversed 6 1 x out", "all_meet 6 1 x parts flags out 6"), "equivalent");
  EXPECT_THAT(verdict("all_meet 6 1 x parts flags out 5"), HasSubstr("could end before"));
  EXPECT_THAT(verdict("all_meet 6 1 x parts flags out 7"), HasSubstr("ends the wait"));
}

TEST_F(Protocols, AWaitThatCountsItsTurnsIsUnknown) {
  options.max_steps = 10'000;
  EXPECT_THAT(verdict("count_polls 2 1 flags out"), StartsWith("unknown"));
}

TEST_F(Protocols, TheLastCtaToDrawSeesWhatAllReleased) {
  for (const int twist : {0, 5, 6}) {
    const std::string launch = fmt::format("last_adds 5,3 2 x parts flags out {}", twist);
    EXPECT_EQ(verdict("sum_rows 3 1 x out 5", launch), "equivalent") << twist;
  }
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 7", "last_scales 7 1 x zero flags out"), "equivalent");
}

TEST_F(Protocols, ACounterThatIsResetServesTheNextLaunch) {
  for (const int twist : {5, 6}) {
    const std::string launch = fmt::format("last_adds 5 2 x parts flags out {};", twist);
    EXPECT_EQ(verdict("sum_rows 1 1 x out 5; sum_rows 1 1 x out 5", launch + launch), "equivalent") << twist;
  }
}

TEST_F(Protocols, TryingEveryCtaAsTheLastTakesAFewRuns) {
  EXPECT_EQ(verdict("sum_rows 1 1 x out 512", "last_adds 512 2 x parts flags out 0"), "equivalent");
  EXPECT_LT(report.stats.ctas_run, 20);
}

TEST_F(Protocols, ACounterWithoutBothFencesOfTheDeviceOrdersNothing) {
  EXPECT_EQ(verdict("last_adds 5 2 x parts flags out 3"), "race");
  EXPECT_EQ(verdict("last_adds 5 2 x parts flags out 4"), "race");
}

TEST_F(Protocols, AResultThatDependsOnWhichCtaIsLastIsUnknown) {
  EXPECT_THAT(verdict("last_adds 5 2 x parts flags out 1"), HasSubstr("telling the last from the others"));
  EXPECT_THAT(verdict("last_adds 5 2 x parts flags out 2"), HasSubstr("whichever CTA draws last"));
}

TEST_F(Protocols, CodeThatCountsOnAConvergedWarpRacesUnlessThatIsAssumed) {
  ASSERT_EQ(verdict("serial_sum<float> 1 1 x out 32", "warp_sum 1 32 x out 16"), "race");
  EXPECT_THAT(fault_message(), HasSubstr("a converged warp is all that it lacks"));
  ASSERT_EQ(verdict("warp_sum 1 64 x out 32"), "race");
  EXPECT_THAT(fault_message(), Not(HasSubstr("converged")));

  options.assume_converged_warps = true;
  EXPECT_EQ(verdict("serial_sum<float> 1 1 x out 32", "warp_sum 1 32 x out 16"), "equivalent");
  EXPECT_THAT(report.assumptions, ::testing::Contains(HasSubstr("run each instruction together")));
  EXPECT_EQ(verdict("warp_sum 1 64 x out 32"), "race");
}

}  // namespace
}  // namespace kerneq::testing
