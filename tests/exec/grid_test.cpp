#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using Grid = Launches;

TEST_F(Grid, CtasThatAreAlikeAreRunOnce) {
  tensor("x", "in", 1 << 24);
  tensor("out", "out", 1 << 24);
  EXPECT_EQ(verdict("copy 65536 256 x out 16777216", "copy_persistently 4096 32 x out 524288"), "equivalent");
  EXPECT_EQ(report.stats.ctas, 65536 + 4096);
  EXPECT_EQ(report.stats.ctas_run, 2);
  EXPECT_EQ(report.stats.cells, 1 << 24);
  EXPECT_EQ(report.stats.classes, 1);
}

TEST_F(Grid, WithoutTemplatesEveryCtaIsRun) {
  tensor("x", "in", 1000);
  tensor("out", "out", 1000);
  options.templates = false;
  options.classes = false;
  EXPECT_EQ(verdict("copy 32 32 x out 1000", "copy 8 128 x out 1000"), "equivalent");
  EXPECT_EQ(report.stats.ctas_run, 40);
  EXPECT_EQ(report.stats.classes, 1000);
}

TEST_F(Grid, GroupedOrderAndSplitKFitAFewTemplates) {
  tensor("a", "in", 240 * 32);
  tensor("b", "in", 32 * 240);
  tensor("c", "out", 240 * 240, "f32", "fill = 0");
  EXPECT_EQ(verdict("product 720 80 a b c 240 32", "product_grouped_split 900,4 64 a b c 240 32"), "equivalent");
  EXPECT_LT(report.stats.ctas_run, 40);
  EXPECT_LT(report.stats.classes, 10);
}

TEST_F(Grid, APipelineFitsTemplatesThroughItsScratch) {
  tensor("x", "in", 1 << 20);
  tensor("staged", "scratch", 1 << 20);
  tensor("out", "out", 1 << 20);
  const std::string reference = "copy 4096 256 x out 1048576";
  EXPECT_EQ(verdict(reference, "copy 4096 256 x staged 1048576; copy 16384 64 staged out 1048576"), "equivalent");
  EXPECT_LT(report.stats.ctas_run, 20);
  EXPECT_EQ(verdict(reference, "copy 4096 256 x staged 1048575; copy 16384 64 staged out 1048576"), "uninitialized");
}

TEST_F(Grid, AlignmentIsGuarded) {
  tensor("x", "in", 64);
  tensor("out", "out", 16);
  ASSERT_EQ(verdict("copy_skewed_vectors 4 1 x out"), "misaligned");
  EXPECT_EQ(std::get<Unsafe>(report.verdict).accesses.at(0).cta[0], 1);
}

TEST_F(Grid, OneOddCtaIsFoundAndItsCellsAreCounted) {
  tensor("x", "in", 1 << 20);
  tensor("out", "out", 1 << 20);
  ASSERT_EQ(verdict("copy 4096 256 x out 1048576", "copy_but_one 32768 32 x out 1000"), "inequivalent");
  const auto& difference = std::get<Inequivalent>(report.verdict);
  EXPECT_EQ(report.stats.ctas_run, 3);
  EXPECT_EQ(difference.cells.at(0).count, 16);
  EXPECT_EQ(difference.cells.at(0).pattern, "out[32001:32032:2]");
  EXPECT_EQ(difference.witness.inputs.tensors.at("x").elements.size(), 1);
}

class SlowGrid : public Launches {
 protected:
  SlowGrid() {
    tensor("x", "in", 1 << 20);
    tensor("out", "inout", 1 << 20);
    tensor("hashes", "scratch", 1 << 20, "u32");
  }
};

TEST_F(SlowGrid, AFaultInAFirstCtaDoesNotWaitForTheRest) {
  ASSERT_EQ(verdict("swap_slowly 1024 1024 x out hashes 1", "swap_slowly 1024 1024 x out hashes 0"), "race");
  EXPECT_EQ(std::get<Unsafe>(report.verdict).program, Side::candidate);
  EXPECT_THAT(std::get<Unsafe>(report.verdict).message, ::testing::HasSubstr("__syncwarp"));
}

TEST_F(SlowGrid, WhatALaterLaunchOverwritesIsNoFault) {
  EXPECT_EQ(verdict("swap_slowly 12 1024 x out hashes 0; copy 12 1024 x out 12288"), "safe");
}

TEST_F(SlowGrid, WhatALastCtaMayOverwriteIsNoSureFault) {
  tensor("left", "inout", 1, "u32", "fill = 12");
  EXPECT_NE(verdict("race_and_repair 12 1024 out hashes left"), "race");
}

TEST_F(SlowGrid, ASafeFirstCtaExcusesNoOther) {
  tensor("short", "out", 12 * 1024 - 1);
  EXPECT_EQ(verdict("swap_slowly 12 1024 x short hashes 1"), "out-of-bounds");
}

TEST_F(Grid, TheLimitsOfTimeAndMemoryGiveUnknown) {
  tensor("x", "in", 1 << 30);
  tensor("out", "out", 1 << 30);
  ASSERT_EQ(verdict("copy 1 32 x out 32"), "uninitialized");  // compiles it
  options.templates = false;
  options.max_memory = report.stats.peak_memory_bytes + (32 << 20);
  EXPECT_THAT(verdict("copy 4194304 256 x out 1073741824"), ::testing::HasSubstr("--max-memory"));
  options.max_memory.reset();
  options.timeout = 0.1;
  EXPECT_THAT(verdict("copy 4194304 256 x out 1073741824"), ::testing::HasSubstr("--timeout"));
}

}  // namespace
}  // namespace kerneq::testing
