#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::StartsWith;

class Idioms : public Launches {
 protected:
  Idioms() {
    source = "idioms.cu";
    tensor("x", "in", 4096);
    tensor("out", "inout", 32);
    tensor("h", "in", 64, "bf16");
    tensor("sums", "inout", 4, "bf16");
    tensor("total", "inout", 1, "i32", "fill = 0");
    tensor("workspace", "scratch", 33);
  }
};

TEST_F(Idioms, AnAtomicOnAPairAddsToEachHalf) {
  for (const char* arch : {"sm_80", "sm_90"}) {
    keys = fmt::format("arch = '{}'", arch);
    EXPECT_EQ(verdict("add_halves 1 1 h sums 12 4", "add_pairs 3 2 h sums"), "equivalent") << arch;
    EXPECT_EQ(verdict("add_halves 1 1 h sums 12 4", "add_beside_zero 3 4 h sums 0"), "equivalent") << arch;
    EXPECT_EQ(verdict("add_halves 1 1 h sums 12 4", "add_beside_zero 3 4 h sums 1"), "inequivalent") << arch;
  }
}

TEST_F(Idioms, ALoopMayUpdateOneHalfOfAWordButNotFromTheOther) {
  EXPECT_EQ(verdict("add_halves 1 1 h sums 12 4", "swap_half 3 4 h sums 0"), "equivalent");
  EXPECT_THAT(verdict("add_halves 1 1 h sums 12 4", "swap_half 3 4 h sums 1"), StartsWith("unknown"));
}

TEST_F(Idioms, AFirstAttemptCountsOnlyIfItMakesTheUpdateOfItsRetries) {
  EXPECT_EQ(verdict("add_halves 1 1 h sums 12 4", "swap_two 3 1 h sums 0"), "equivalent");
  EXPECT_THAT(verdict("add_halves 1 1 h sums 12 4", "swap_two 3 1 h sums 1"), HasSubstr("same update"));
  EXPECT_EQ(verdict("add_floats 1 1 x out 6 1", "swap_from_zero 3 2 x out 1"), "equivalent");
  EXPECT_THAT(verdict("add_floats 1 1 x out 6 1", "swap_from_zero 3 2 x out 2"), HasSubstr("another update"));
}

TEST_F(Idioms, ALoopThatReloadsOrGivesUpMustGuessFromItsOwnWord) {
  EXPECT_EQ(verdict("add_floats 1 1 x out 6 1", "swap_reloading 3 2 x out 0"), "equivalent");
  EXPECT_THAT(verdict("add_floats 1 1 x out 6 1", "swap_reloading 3 2 x out 1"), StartsWith("unknown"));
  EXPECT_EQ(verdict("serial_max 1 1 x out 6", "swap_if_greater 3 2 x out 0"), "equivalent");
  EXPECT_EQ(verdict("serial_max 1 1 x out 7", "swap_if_greater 3 2 x out 0"), "inequivalent");
  EXPECT_THAT(verdict("serial_max 1 1 x out 6", "swap_if_greater 3 2 x out 1"), StartsWith("unknown"));
}

TEST_F(Idioms, ACounterMayLieAmongFloats) {
  EXPECT_EQ(verdict("add_floats 1 1 x out 160 32", "clear 1 33 workspace; last_copies 5 32 x out workspace 1"),
            "equivalent");
  EXPECT_EQ(verdict("clear 1 33 workspace; last_copies 5 32 x out workspace 0"), "race");
}

TEST_F(Idioms, PairsOfAMaximumAndASumMayBeMergedBySelects) {
  for (const int n : {77, 4096}) {
    EXPECT_EQ(verdict(fmt::format("softmax 1 32 x out {}", n), fmt::format("softmax_merging 1 32 x out {} 0", n)),
              "equivalent");
  }
  EXPECT_EQ(verdict("softmax 1 32 x out 77", "softmax_merging 1 32 x out 77 1"), "inequivalent");
}

TEST_F(Idioms, ActivemaskPassesOnlyIfEachWayOfSplittingTheWarpDoes) {
  EXPECT_EQ(verdict("count 1 1 x total 6", "count_by_groups 1 6 x total 0"), "equivalent");
  EXPECT_THAT(report.assumptions, Contains(HasSubstr("activemask")));
  EXPECT_EQ(verdict("count 1 1 x total 6", "count_by_groups 1 6 x total 1"), "inequivalent");
  EXPECT_THAT(verdict("count 1 1 x total 6", "count_by_groups 1 6 x total 2"), HasSubstr("each lane alone"));
  options.assume_converged_warps = true;
  EXPECT_EQ(verdict("count 1 1 x total 6", "count_by_groups 1 6 x total 2"), "equivalent");
}

class Groups : public Launches {
 protected:
  Groups() {
    source = "groups.cu";
    keys = "arch = 'sm_90'\n";
    tensor("x", "in", 512);
    tensor("out", "inout", 512);
    tensor("a", "scratch", 512, "f32", "fill = 0");
    tensor("b", "scratch", 512, "f32", "fill = 0");
  }
};

TEST_F(Groups, ATileOfSeveralWarpsReducesScansAndShuffles) {
  EXPECT_EQ(verdict("partial_sums 2 256 x out 128 128", "tile_reduce 2 256 x out"), "equivalent");
  EXPECT_EQ(verdict("partial_sums 2 256 x out 64 64", "tile_reduce 2 256 x out"), "inequivalent");
  EXPECT_EQ(verdict("partial_sums 1 128 x out 64 0", "tile_scan 1 128 x out 0"), "equivalent");
  EXPECT_EQ(verdict("partial_sums 1 128 x out 64 41", "tile_scan 1 128 x out 1"), "equivalent");
}

TEST_F(Groups, ATilesBarrierOrdersItsOwnThreadsAndNoOthers) {
  EXPECT_EQ(verdict("exchange 1 128 x out 33", "tile_exchange 1 128 x out 33 128"), "equivalent");
  EXPECT_EQ(verdict("tile_exchange 1 128 x out 64 128"), "race");
  EXPECT_EQ(verdict("tile_exchange 1 128 x out 33 64"), "race");
  EXPECT_EQ(verdict("tile_exchange 1 128 x out 0 96"), "deadlock");
}

TEST_F(Groups, EachCtaOfAClusterHasItsOwnTiles) {
  keys += "cluster = [2]";
  EXPECT_EQ(verdict("partial_sums 2 192 x out 64 41", "tile_scan 2 192 x out 1"), "equivalent");
}

TEST_F(Groups, ACoalescedGroupReduces) {
  EXPECT_EQ(verdict("sum_of_thirds 1 1 x out", "coalesced_sum 1 32 x out"), "equivalent");
}

TEST_F(Groups, BarriersOfTheGridCutALaunchIntoLaunches) {
  keys += "cooperative = true";
  const std::string thrice = "spread_once 4 32 x a; spread_once 4 32 a b; spread_once 4 32 b out";
  EXPECT_EQ(verdict(thrice, "spread 4 32 x a out 3 3 -1"), "equivalent");
  ASSERT_EQ(verdict(thrice, "spread 4 32 x a out 2 3 -1"), "inequivalent");
  EXPECT_EQ(verdict("spread 4 32 x a out 2 1 -1"), "race");
  EXPECT_EQ(verdict("spread 4 32 x a out 2 2 -1"), "race");
  EXPECT_EQ(verdict("spread 4 32 x a out 2 3 1"), "deadlock");
  EXPECT_THAT(verdict("spread_after_arrival 4 32 x a out"), HasSubstr("does not order"));
}

TEST_F(Groups, ABarrierOfTheGridNeedsACooperativeLaunchThatTheDeviceHolds) {
  EXPECT_THAT(verdict("spread 4 32 x a out 1 3 -1"), HasSubstr("not cooperative"));
  keys += "cooperative = true";
  EXPECT_THAT([&] { run("", "spread 265 1024 x a out 1 3 -1"); },
              ::testing::ThrowsMessage<InputError>(HasSubstr("265 CTAs on the device at once")));
}

TEST_F(Groups, ABarrierOfTheGridIsNotModelledInClusters) {
  keys += "cooperative = true\ncluster = [2]";
  EXPECT_THAT(verdict("spread 4 32 x a out 1 3 -1"), HasSubstr("clusters of several CTAs"));
}

class Dependents : public Groups {
 protected:
  Dependents() { keys += "programmatic = true"; }
};

TEST_F(Dependents, WhatFollowsTheWaitIsOrderedAfterTheLaunchBefore) {
  EXPECT_EQ(verdict("copy 4 32 x out 43", "copy 4 32 x a 432; copy 4 32 a out 431"), "equivalent");
  EXPECT_EQ(verdict("copy 4 64 x out 43", "copy 4 64 x a 432; copy 4 64 a out 4351"), "equivalent");
  // The early load is not used.
  EXPECT_EQ(verdict("copy 4 32 x out 43", "copy 4 32 x a 432; copy 4 32 a out 4313"), "equivalent");
}

TEST_F(Dependents, WhatPrecedesTheWaitRacesWithTheLaunchBefore) {
  EXPECT_EQ(verdict("copy 4 32 x a 432; copy 4 32 a out 413"), "race");
  EXPECT_EQ(verdict("copy 4 64 x a 432; copy 4 64 a out 431"), "race");
  EXPECT_EQ(verdict("copy 4 32 a out 432; copy 4 32 x a 143"), "race");
  EXPECT_EQ(verdict("copy 4 32 a out 432; copy 4 32 x out 143"), "race");
  EXPECT_EQ(verdict("copy 4 32 a out 432; copy 4 32 x a 413"), "safe");
}

TEST_F(Dependents, AnEarlyPartThatCannotBeFollowedIsNoPassWhateverOtherLaunchesMeet) {
  keys += "\ncooperative = true";
  // The first two meet harmlessly. The third races with the second on `out`, after a barrier of the grid.
  EXPECT_THAT(verdict("copy 4 32 x a 432; copy 4 32 a out 4313; spread 4 32 x b out 1 3 -1"),
              HasSubstr("could not be followed"));
}

TEST_F(Dependents, AWaitOnSomeInputsDoesNotCoverTheOthers) {
  EXPECT_THAT(verdict("copy 4 32 x a 432; copy_after_choice 4 32 x a out 0"), HasSubstr("could not be followed"));
  EXPECT_EQ(verdict("copy 4 32 x a 432; copy_after_choice 4 32 x a out 1"), "safe");
}

TEST_F(Dependents, ALaunchHoldsBackTheNextOnlyIfItWaitsBeforeItLetsThatStart) {
  EXPECT_EQ(verdict("copy 4 32 x a 432; copy 4 32 x b 4321; copy 4 32 a out 413"), "safe");
  EXPECT_EQ(verdict("copy 4 32 x a 432; copy 4 32 x b 4312; copy 4 32 a out 413"), "race");
  EXPECT_EQ(verdict("copy 4 32 x a 432; copy 4 32 x b 43; copy 4 32 a out 413"), "race");
}

}  // namespace
}  // namespace kerneq::testing
