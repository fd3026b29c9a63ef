#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

class Paths : public Launches {
 protected:
  Paths() {
    tensor("x", "in", 32);
    tensor("small", "in", 32, "f32", "min = 0, max = 10");
    tensor("out", "inout", 32);
    tensor("index", "inout", 1, "i32");
  }
};

TEST_F(Paths, AFaultNeedsAnInputThatReachesIt) {
  EXPECT_EQ(verdict("overrun_if_large 1 32 small out"), "safe");
  ASSERT_EQ(verdict("overrun_if_large 1 32 x out"), "out-of-bounds");
  const auto& fault = std::get<Unsafe>(report.verdict);
  const Number value = fault.inputs.value().value({"x", Type::f32, {32}}, fault.accesses.at(0).thread[0]);
  EXPECT_GT(value * value, 100);
}

TEST_F(Paths, ABreakOnDataMergesIntoSelects) {
  EXPECT_EQ(verdict("first_negative_backwards 1 1 x index 9", "first_negative_by_break 1 1 x index 9"), "equivalent");
  EXPECT_EQ(verdict("first_negative_backwards 1 1 x index 9", "first_negative_by_break 1 1 x index 8"), "inequivalent");
}

TEST_F(Paths, AnAssertMattersOnlyIfItCanFail) {
  EXPECT_EQ(verdict("copy 1 32 small out 32", "asserting_copy 1 32 small out"), "equivalent");
  EXPECT_THAT(verdict("copy 1 32 x out 32", "asserting_copy 1 32 x out"), HasSubstr("an assert that fails"));
}

TEST_F(Paths, AConcreteFloatKeepsItsMachineValue) {
  EXPECT_EQ(verdict("pick 1 1 x out 7", "pick_by_product 1 1 x out 10 0.7"), "equivalent");
}

TEST_F(Paths, AnEndlessLoopIsUnknownWithItsLine) {
  EXPECT_THAT(verdict("stride_forever 1 1 x out 8 0"), AllOf(HasSubstr("kernels.cu:"), HasSubstr("never ends")));
  options.max_steps = 10'000;
  EXPECT_THAT(verdict("count_forever 1 1 index 1"), HasSubstr("--max-steps"));
}

TEST_F(Paths, AnOpcodeThatIsNotModelledIsUnknownWithItsLine) {
  EXPECT_THAT(verdict("sample_texture 1 1 0 out"), AllOf(HasSubstr("kernels.cu:"), HasSubstr("tex.1d")));
}

TEST_F(Paths, ArgumentsMustSuitTheParameters) {
  EXPECT_THAT([&] { run("", "pick 1 1 x out"); },
              ThrowsMessage<InputError>(AllOf(HasSubstr("check.toml:"), HasSubstr("takes 3 arguments"))));
  EXPECT_THAT([&] { run("", "pick 1 1 x out 0.5"); }, ThrowsMessage<InputError>(HasSubstr("argument 3")));
  EXPECT_THAT([&] { run("", "pick 1 1 x out x"); }, ThrowsMessage<InputError>(HasSubstr("the address of x")));
  EXPECT_THAT([&] { run("", "pick 1 1 x out 4294967296"); }, ThrowsMessage<InputError>(HasSubstr("does not fit")));
}

}  // namespace
}  // namespace kerneq::testing
