#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Clusters : public Launches {
 protected:
  Clusters() {
    source = "clusters.cu";
    in_clusters_of("2");
    tensor("x", "in", 1 << 16);
    tensor("out", "inout", 1 << 16);
    tensor("stage", "scratch", 32, "f32", "fill = 0");
    tensor("keys", "in", 4, "u32");
    tensor("bins", "inout", 24, "u32");
  }

  void in_clusters_of(std::string_view size) { keys = fmt::format("arch = 'sm_90a'\ncluster = [{}]\n", size); }
  /// With the message of a fault.
  std::string outcome(std::string_view reference, std::string_view candidate) {
    const std::string found = verdict(reference, candidate);
    return std::holds_alternative<Unsafe>(report.verdict) ? found + ": " + fault_message() : found;
  }
  std::string swapping(std::string_view kernel, std::string_view faults) {
    return outcome("swap 4 32 x out", fmt::format("{} 4 32 x out {}", kernel, faults));
  }
  std::string multicasting(int fault) {
    return outcome("add_rows 4 32 x out 5", fmt::format("multicast 4 64 x out 5 {}", fault));
  }
  void expect_refusal(std::string_view candidate, const std::string& why) {
    EXPECT_THAT([&] { verdict(candidate); }, ThrowsMessage<InputError>(HasSubstr(why)));
  }
};

TEST_F(Clusters, OneClusterStandsForAllThatAreLikeIt) {
  in_clusters_of("4");
  EXPECT_EQ(verdict("swap 256 200 x out", "pull 256 200 x out 0"), "equivalent");
  EXPECT_EQ(report.stats.ctas, 512);
  EXPECT_LE(report.stats.ctas_run, 16);
}

TEST_F(Clusters, SpecialRegistersGiveEachCtaItsPlace) {
  in_clusters_of("2, 3");
  EXPECT_EQ(verdict("number_by_block 4,6 1 bins", "number_by_cluster 4,6 1 bins"), "equivalent");
}

TEST_F(Clusters, OnlyABarrierOfTheClusterThatReleasesOrdersAWrite) {
  EXPECT_EQ(swapping("push", "0"), "equivalent");
  EXPECT_THAT(swapping("push", "2"), HasSubstr("race: nothing orders a read and a write by another CTA"));
  EXPECT_THAT(swapping("pull", "2"), HasSubstr("race"));
  EXPECT_EQ(swapping("pull", "3"), "equivalent");
  EXPECT_EQ(verdict("through_global 2 32 x out stage 1"), "safe");
  EXPECT_EQ(verdict("through_global 2 32 x out stage 0"), "race");
}

TEST_F(Clusters, ACtaMustBeRunningWhileOthersUseItsMemory) {
  EXPECT_THAT(swapping("pull", "1"), HasSubstr("race: the CTA of rank 1 may not have started"));
  EXPECT_THAT(swapping("push", "1"), HasSubstr("may not have started"));
  EXPECT_THAT(swapping("pull", "7"), HasSubstr("race: the CTA of rank 0 may exit"));
  EXPECT_THAT(std::get<Unsafe>(report.verdict).accesses[0].cta, ElementsAre(1, 0, 0));
  EXPECT_THAT(swapping("send", "1 5"), HasSubstr("may exit"));
  EXPECT_THAT(multicasting(5), HasSubstr("may exit"));
}

TEST_F(Clusters, AnAddressNamesItsRank) {
  EXPECT_THAT(swapping("pull", "4"), HasSubstr("out-of-bounds: the address is for a CTA that a cluster of 2"));
  EXPECT_EQ(swapping("pull", "5"), "inequivalent");
  EXPECT_TRUE(std::get<Inequivalent>(report.verdict).witness.machine);
  EXPECT_THAT(swapping("pull", "6"), HasSubstr("may address only that of its own"));
}

TEST_F(Clusters, AnMbarrierMustBeInitialisedForOtherCtas) {
  EXPECT_EQ(swapping("hand_over", "0"), "equivalent");
  EXPECT_THAT(swapping("hand_over", "1"), HasSubstr("race: nothing orders the initialisation"));
  EXPECT_THAT(swapping("hand_over", "2"), HasSubstr("race: no fence.mbarrier_init"));
}

TEST_F(Clusters, AWriteNeedsTheScopeOfTheClusterAtBothEnds) {
  EXPECT_THAT(swapping("hand_over", "3"), HasSubstr("need .cluster"));
  EXPECT_THAT(swapping("hand_over", "4"), HasSubstr("need .cluster"));
  EXPECT_THAT(swapping("hand_over", "5"), HasSubstr("race"));
  EXPECT_EQ(swapping("hand_over", "6"), "equivalent");
}

TEST_F(Clusters, AtomicsMayGoToARankThatTheInputChooses) {
  EXPECT_EQ(outcome("count 2 2 keys bins", "count_in_cluster 2 2 keys bins 0"), "equivalent");
  EXPECT_THAT(outcome("", "count_in_cluster 2 2 keys bins 1"), HasSubstr("the scope of its own CTA"));
}

TEST_F(Clusters, AsynchronousWritesCompleteOnTheMbarrierOfTheirTarget) {
  for (const char* way : {"0", "1"}) {
    const auto sending = [&](int fault) { return swapping("send", fmt::format("{} {}", way, fault)); };
    EXPECT_EQ(sending(0), "equivalent");
    EXPECT_THAT(sending(2), HasSubstr("deadlock"));
    EXPECT_THAT(sending(3), HasSubstr("mbarrier is in another CTA than its target"));
    EXPECT_THAT(sending(4), HasSubstr("race"));
  }
  EXPECT_THAT(swapping("send", "1 1"), HasSubstr("no fence.proxy.async"));
}

TEST_F(Clusters, AMulticastNeedsItsMaskItsBytesAndEveryReader) {
  EXPECT_EQ(multicasting(0), "equivalent");
  EXPECT_THAT(multicasting(1), HasSubstr("race"));
  EXPECT_THAT(multicasting(2), HasSubstr("deadlock"));
  EXPECT_THAT(multicasting(3), HasSubstr("out-of-bounds: the mask 0b111"));
  EXPECT_THAT(multicasting(4), HasSubstr("uninitialized"));
  for (const int fault : {6, 7, 8})
    EXPECT_THAT(multicasting(fault), ::testing::ContainsRegex("^(race|deadlock)")) << fault;
}

TEST_F(Clusters, ImpossibleLaunchesAreRefused) {
  expect_refusal("swap 3 32 x out", "the grid [3, 1, 1] is no multiple of the cluster [2, 1, 1]");
  in_clusters_of("4");
  expect_refusal("push 4 32 x out 0", "was compiled for a cluster of [2, 1, 1]");
  in_clusters_of("8, 4");
  expect_refusal("swap 8,4 32 x out", "may have 1 to 16 CTAs");
  source = "kernels.cu";
  keys = "cluster = [2]\n";
  expect_refusal("copy 2 32 x out 64", "clusters need sm_90");
}

TEST_F(Clusters, HostCodeGivesTheSizeInAnAttribute) {
  const auto launching = [&](int ctas, int size) {
    Spec spec = spec_of(fmt::format("swap {} 32 x out", ctas), fmt::format("swap 1 1 x out {} {}", ctas, size));
    spec.reference[0].cluster = spec.candidate[0].cluster = std::nullopt;
    spec.candidate[0].function = "launch_pull";
    spec.candidate[0].kernel.clear();
    return verdict_name(check(spec, options).verdict);
  };
  EXPECT_EQ(launching(8, 4), "equivalent");
  EXPECT_THAT([&] { launching(16, 16); }, ThrowsMessage<InputError>(HasSubstr("NonPortableClusterSizeAllowed")));
}

TEST_F(Clusters, AClusterDoesTheWorkOfThoseThatItCancels) {
  source = "stealing.ptx";
  keys = "cluster = [2]\n";
  EXPECT_EQ(outcome("copy 200 1 x out", "steal 200 1 x out 0"), "equivalent");
  EXPECT_THAT(report.assumptions, ::testing::Contains(HasSubstr("whichever clusters")));
  EXPECT_LE(report.stats.ctas_run, 12);
  EXPECT_EQ(outcome("copy 200 1 x out", "steal 200 1 x out 1"), "inequivalent");
}

}  // namespace
}  // namespace kerneq::testing
