#include <fstream>

#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

class Causes : public Launches {
 protected:
  Causes() {
    source = "causes.cu";
    tensor("x", "in", 64);
    tensor("out", "out", 64, "f32", "fill = 0");
  }

  /// The line that ends in this comment.
  static int line(const std::string& comment) {
    std::ifstream file(KERNEQ_SOURCE_DIR "/tests/exec/causes.cu");
    int number = 1;
    for (std::string text; std::getline(file, text) && !text.ends_with("// " + comment);) ++number;
    return number;
  }
  static std::string at(const std::string& comment) { return fmt::format("causes.cu:{}", line(comment)); }

  [[nodiscard]] const Unsafe& fault() const { return std::get<Unsafe>(report.verdict); }
  [[nodiscard]] std::vector<int> lines_of_access() const {
    const Access& access = fault().accesses.at(0);
    std::vector<int> lines{access.where.line};
    for (const Location& call : access.called_from) lines.push_back(call.line);
    return lines;
  }
};

TEST_F(Causes, AnAccessHasItsOwnChainOfCallsWhoeverInlinedThem) {
  ASSERT_EQ(verdict("two_calls 1 1 x out 32 0 0"), "out-of-bounds");
  EXPECT_THAT(lines_of_access(), ElementsAre(line("fetch"), line("fetch_row"), line("first call")));
  ASSERT_EQ(verdict("two_calls 1 1 x out 0 32 0"), "out-of-bounds");
  EXPECT_THAT(lines_of_access(), ElementsAre(line("fetch"), line("fetch_row"), line("second call")));
  ASSERT_EQ(verdict("two_calls 1 1 x out 0 0 32"), "out-of-bounds");
  EXPECT_THAT(lines_of_access(),
              ElementsAre(line("fetch"), line("fetch_row"), line("fetch_apart"), line("third call")));
}

TEST_F(Causes, ARaceAfterWarpsMeetAtDifferentBarriersNamesTheOneThatIsSkipped) {
  EXPECT_EQ(verdict("uneven_turns 1 64 x out 4"), "safe");
  ASSERT_EQ(verdict("uneven_turns 1 64 x out 3"), "race");
  EXPECT_THAT(
      fault_message(),
      HasSubstr(fmt::format("divergent barrier at {}: thread 0 waits at it, and thread 32 skips it and waits at {}",
                            at("in the loop"), at("after the loop"))));
  EXPECT_EQ(fault().accesses.at(2).action, "barrier");
}

TEST_F(Causes, AThreadThatExitsSkipsABarrier) {
  ASSERT_EQ(verdict("barrier_in_branch 1 64 x out 32"), "race");
  EXPECT_THAT(fault_message(), HasSubstr("divergent barrier at " + at("in the branch") +
                                         ": thread 0 waits at it, and thread 63 skips it and exits"));
  ASSERT_EQ(verdict("leaves_early 1 64 x out 40"), "uninitialized");
  EXPECT_THAT(fault_message(), HasSubstr("divergent barrier at " + at("after the return")));
}

TEST_F(Causes, ABarrierUnderABranchOnDataIsNamedInTheReason) {
  EXPECT_THAT(verdict("barrier_if_positive 1 64 x out"), HasSubstr("divergent barrier at " + at("under data")));
}

TEST_F(Causes, ABarrierThatComesAfterARaceIsNotBlamedForIt) {
  ASSERT_EQ(verdict("races_then_leaves 1 64 x out 32"), "race");
  EXPECT_THAT(fault_message(), Not(HasSubstr("barrier")));
}

TEST_F(Causes, ADeadlockAtADivergentBarrierIsCalledThat) {
  ASSERT_EQ(verdict("shuffle_or_barrier 1 32 x out"), "deadlock");
  EXPECT_THAT(fault_message(), HasSubstr("divergent barrier at " + at("beside the shuffle") + ": thread 16 waits"));
}

TEST_F(Causes, AnUnsetRegisterIsNamedAndShownWithItsStore) {
  ASSERT_EQ(verdict("unset_tail 1 64 x out 40"), "uninitialized");
  EXPECT_THAT(fault_message(), HasSubstr("value is used before its assignment at " + at("the assignment")));
  EXPECT_THAT(lines_of_access(), ElementsAre(line("the store")));
  EXPECT_EQ(fault().accesses[0].thread[0], 40);
  ASSERT_EQ(verdict("unset_through_memory 1 64 x out 40"), "uninitialized");
  EXPECT_THAT(fault_message(), HasSubstr("is stored at " + at("the first store")));
}

TEST_F(Causes, ARaceWithACopyNamesItAndItsWait) {
  ASSERT_EQ(verdict("copy_without_wait 1 64 x out"), "race");
  EXPECT_THAT(fault_message(), HasSubstr("the cp.async at " + at("the copy")));
  EXPECT_THAT(fault_message(), HasSubstr("cp.async.wait_group"));
}

TEST_F(Causes, AnAssertThatFailsIsQuoted) {
  EXPECT_THAT(
      verdict("asserts 1 64 x out"),
      HasSubstr(at("the assert") +
                ": the candidate has an assert that fails in thread 40: `i < 40 && \"past the end\"`, called from " +
                at("the checked call")));
}

}  // namespace
}  // namespace kerneq::testing
