#include "exec/launches.h"
#include "exec/memory/packing.h"

namespace kerneq::testing {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

class Isa : public Launches {
 protected:
  Isa() {
    source = "isa.cu";
    keys = "arch = 'sm_90a'\n";
    tensor("x", "in", 256);
    tensor("out", "inout", 256);
    tensor("stage", "scratch", 1);
    tensor("flags", "scratch", 2, "i32", "fill = 0");
  }

  std::string against_copy(std::string_view candidate) { return verdict("copy 1 128 x out", candidate); }
};

TEST_F(Isa, AWarpMustMeetAtOneBarrierIfThatIsAligned) {
  EXPECT_EQ(verdict("two_aligned 1 128 x out 128"), "safe");
  EXPECT_EQ(verdict("two_aligned 1 128 x out 40"), "deadlock");
  EXPECT_EQ(verdict("two_named 1 128 x out 40"), "deadlock");
  EXPECT_EQ(verdict("arrive_or_wait 1 128 x out 40"), "deadlock");
  EXPECT_EQ(verdict("two_unaligned 1 128 x out 40"), "safe");
  EXPECT_THAT(verdict("two_of_cluster 1 128 x out 40"), HasSubstr("only part of a warp executes"));
}

TEST_F(Isa, WholeWarpsMayMeetAtDifferentBarriersOnlyIfThoseAreNamed) {
  EXPECT_THAT(verdict("two_aligned 1 128 x out 64"), HasSubstr("different aligned barriers"));
  EXPECT_EQ(verdict("two_named 1 128 x out 64"), "safe");
  EXPECT_EQ(verdict("arrive_or_wait 1 128 x out 64"), "safe");
}

TEST_F(Isa, AWholeWarpgroupMustExecuteEachWgmma) {
  EXPECT_EQ(verdict("commit_in_some 1 256 x out 128"), "safe");
  EXPECT_THAT(verdict("commit_in_some 1 256 x out 96"), HasSubstr("only part of a warpgroup"));
  EXPECT_THAT(verdict("commit_in_some 1 96 x out 96"), HasSubstr("only part of a warpgroup"));
  EXPECT_EQ(verdict("two_fences 1 256 x out 128"), "safe");
  EXPECT_THAT(verdict("two_fences 1 256 x out 64"), HasSubstr("only part of a warpgroup"));
}

TEST_F(Isa, UniformOperandsMayDifferOnlyBetweenWarps) {
  EXPECT_EQ(verdict("load_uniformly 1 128 x out 32"), "safe");
  EXPECT_THAT(verdict("load_uniformly 1 128 x out 16"), HasSubstr("an operand that differs in a warp"));
  EXPECT_EQ(verdict("branch_uniformly 1 128 x out 64"), "safe");
  EXPECT_THAT(verdict("branch_uniformly 1 128 x out 65"), HasSubstr("a guard that differs in a warp"));
}

TEST_F(Isa, AGenericAddressMustBeInASpaceThatItsInstructionAllows) {
  EXPECT_EQ(verdict("load_volatile 1 128 x out 2"), "safe");
  EXPECT_EQ(verdict("load_acquiring 1 128 x out 0"), "safe");
  EXPECT_EQ(verdict("load_acquiring 1 128 x out 1"), "safe");
  ASSERT_EQ(verdict("load_acquiring 1 128 x out 2"), "out-of-bounds");
  EXPECT_THAT(fault_message(), HasSubstr("only global or shared memory"));
}

TEST_F(Isa, AParameterCanBeReadAsGlobalMemory) {
  EXPECT_EQ(verdict("parameter_as_global 1 128 out {struct=[{f32=[1]}]}"), "safe");
}

TEST_F(Isa, AnArrivalThatMustNotCompleteItsPhaseMustBeFollowedInEverySchedule) {
  EXPECT_EQ(verdict("arrive_without_completing 1 32 x out 1 0"), "safe");
  EXPECT_THAT(verdict("arrive_without_completing 1 32 x out 0 0"), HasSubstr("may complete its phase"));
}

TEST_F(Isa, OperandsMustBeInTheirRanges) {
  EXPECT_THAT(verdict("arrive_without_completing 1 32 x out 1 2"), HasSubstr("neither 0 nor 1"));
  EXPECT_EQ(verdict("prefetch_bytes 1 32 x out 32"), "safe");
  EXPECT_THAT(verdict("prefetch_bytes 1 32 x out 24"), HasSubstr("no multiple of 16"));
}

TEST_F(Isa, AFragmentMustBeMultipliedAsItWasLoaded) {
  tensor("halves", "in", 256, "f16");
  EXPECT_EQ(verdict("square_as_loaded 1 32 halves x out"), "safe");
  EXPECT_THAT(verdict("square_by_rows 1 32 halves x out"), HasSubstr("not that of the wmma.load"));
}

TEST_F(Isa, APointerStaysWithinItsLocalArray) {
  for (const std::string_view flags : {"", "flags = ['-G']"}) {
    keys = fmt::format("arch = 'sm_90a'\n{}", flags);
    EXPECT_EQ(verdict("sum_tails 1 1 x out 4 0 4"), "safe") << flags;
    EXPECT_EQ(verdict("sum_tails 1 1 x out 4 1 4"), "out-of-bounds") << flags;
    EXPECT_EQ(verdict("sum_tails 1 1 x out 4 -1 2"), "out-of-bounds") << flags;
    EXPECT_EQ(verdict("beside_a_scalar 1 1 x out 4 3"), "safe") << flags;
    EXPECT_EQ(verdict("beside_a_scalar 1 1 x out 4 4"), "out-of-bounds") << flags;
  }
}

TEST_F(Isa, AWideAccessMustBeAlignedInEveryOrderOfTheSharedArrays) {
  EXPECT_EQ(verdict("read_vectors<4,4> 1 128 x out"), "safe");
  EXPECT_EQ(verdict("read_vectors<1,16> 1 128 x out"), "safe");
  ASSERT_EQ(verdict("read_vectors<1,4> 1 128 x out"), "misaligned");
  EXPECT_THAT(fault_message(), HasSubstr("tile starts 4 bytes past"));
}

TEST_F(Isa, AResultThatDependsOnWhereASharedArrayLiesDoesNotPass) {
  EXPECT_EQ(against_copy("flip_a_bit<128,false> 1 128 x out"), "equivalent");
  EXPECT_EQ(against_copy("flip_a_bit<16,false> 1 128 x out"), "inequivalent");
  EXPECT_THAT(against_copy("flip_a_bit<16,true> 1 128 x out"), HasSubstr("where ptxas puts the shared array tile"));
}

TEST_F(Isa, RoundingAnAddressUpNeedsRoomInEveryPacking) {
  keys += "shared = 1536";
  EXPECT_EQ(against_copy("round_up 1 128 x out"), "equivalent");
  keys = "arch = 'sm_90a'\nshared = 1024";
  EXPECT_EQ(against_copy("round_up 1 128 x out"), "out-of-bounds");
}

TEST_F(Isa, AVolatileFlagNeedsBothFences) {
  EXPECT_EQ(verdict("volatile_unreleased 2 1 x out stage flags"), "race");
  EXPECT_EQ(verdict("volatile_unacquired 2 1 x out stage flags"), "race");
}

TEST_F(Isa, AVolatileStoreGivesALockBack) { EXPECT_EQ(verdict("add_under_lock 4 1 x out flags"), "safe"); }

TEST_F(Isa, AVolatileFlagInSharedMemoryIsNoRace) {
  EXPECT_THAT(verdict("flag_in_shared_memory 1 64 x out"), StartsWith("unknown"));
}

TEST_F(Isa, AnAccessReleasesOrAcquiresOnlyForItsOwnLocationAndScope) {
  for (const std::string_view kernel : {"acquire_another", "acquire_in_cta", "release_another"})
    EXPECT_EQ(verdict(fmt::format("{} 2 1 x out stage flags", kernel)), "race") << kernel;
}

TEST_F(Isa, AReleaseCoversNothingThatFollowsIt) {
  EXPECT_THAT(verdict("release_too_early 2 1 x out stage flags"), HasSubstr("nothing to order the two"));
}

TEST_F(Isa, AnExchangePassesAReleaseOnAndAStoreDoesNot) {
  EXPECT_EQ(verdict("relay_by_exchange 3 1 x out stage flags"), "safe");
  EXPECT_EQ(verdict("relay_by_store 3 1 x out stage flags"), "race");
}

TEST(Packing, AnArrayMayFollowAnyOfTheStaticOnes) {
  const std::vector<exec::PackedArray> arrays{{4, 4}, {64, 16}, {8, 8}, {100, 16, true}};
  EXPECT_EQ(exec::pack_in_order(arrays), (exec::Skews{0, 16, 80, 96}));
  EXPECT_EQ(exec::sure_alignment(arrays, 0), 8);
  EXPECT_EQ(exec::sure_alignment(arrays, 1), 16);
  EXPECT_EQ(exec::pack_in_every_order(arrays, std::vector{1U, 1U, 1U, 1024U}),
            (std::set<exec::Skews>{{0, 0, 0, 80}, {0, 0, 0, 96}}));
}

}  // namespace
}  // namespace kerneq::testing
