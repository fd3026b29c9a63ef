#include "exec/launches.h"

namespace kerneq::testing {
namespace {

class Fields : public Launches {
 protected:
  Fields() { source = "fields.cu"; }

  /// Expects as many to differ without templates, which also unrolls the loops.
  std::uint64_t differing_cells(std::string_view reference, std::string_view candidate) {
    std::array<std::uint64_t, 2> counts{};
    for (const bool templates : {false, true}) {
      options.templates = templates;
      const auto* found = std::get_if<Inequivalent>(&run(reference, candidate).verdict);
      counts.at(templates ? 1 : 0) = found != nullptr ? found->cells.at(0).count : 0;
    }
    EXPECT_EQ(counts[0], counts[1]);
    return counts[1];
  }
};

TEST_F(Fields, AnOrIsASumOnlyWhileItsRemainderFits) {
  tensor("x", "in", 1024);
  tensor("out", "out", 260 * 4);
  EXPECT_EQ(verdict("join_by_sum 260 4 x out 64 6", "join_by_or 260 4 x out 64 6"), "equivalent");
  EXPECT_EQ(report.stats.ctas_run, 2);
  // Four CTAs have the remainder 64, and in each two threads have that bit already.
  EXPECT_EQ(differing_cells("join_by_sum 260 4 x out 65 6", "join_by_or 260 4 x out 65 6"), 8);
}

TEST_F(Fields, ALoopIsSummarisedBetweenTheWrapsOfItsIndex) {
  tensor("x", "in", 1 << 15);
  tensor("out", "out", 4);
  EXPECT_EQ(verdict("squares_around 4 1 x out 5000 17000"), "safe");
  EXPECT_LT(report.stats.thread_instructions_run, 5000);
  EXPECT_EQ(differing_cells("squares_around 4 1 x out 5000 20000", "squares_around 4 1 x out 5000 19999"), 1);
}

TEST_F(Fields, ALongLoopPassesToTheNextLaunch) {
  tensor("x", "in", 1 << 15);
  tensor("sums", "scratch", 4);
  tensor("out", "out", 4);
  const auto program = [](int period) {
    return fmt::format("squares_around 4 1 x sums 5000 {}; shift 4 1 sums out 0 0", period);
  };
  EXPECT_EQ(verdict(program(20000), program(30000)), "equivalent");
  EXPECT_EQ(differing_cells(program(20000), program(19999)), 1);
}

TEST_F(Fields, WhatIsConsumedIsReadAsAnInputUntilItIsWritten) {
  tensor("x", "consumed", 1 << 15);
  tensor("out", "out", 4);
  EXPECT_EQ(verdict("squares_around 4 1 x out 5000 20000"), "safe");
  EXPECT_LT(report.stats.thread_instructions_run, 5000);
  EXPECT_EQ(verdict("shift 4 1 x x 0 4; shift 4 1 x out 4 0"), "safe");
  EXPECT_EQ(verdict("shift 4 1 x x 0 3; shift 4 1 x out 3 0"), "race");
}

}  // namespace
}  // namespace kerneq::testing
