#include "exec/launches.h"
#include "generated/on_machine.h"

namespace kerneq::testing {
namespace {

class OnMachine : public Launches {
 protected:
  using Values = std::vector<std::optional<Number>>;

  /// Element i of every symbolic tensor is `input(i)`.
  static float input(std::int64_t position) { return 1.0F / static_cast<float>(position % 1000 + 3); }

  const Values& out(std::string_view program, std::vector<std::int64_t> positions, std::uint64_t work = 1U << 24U) {
    const exec::InputValues inputs = [this](exec::Element element) {
      ++fetched;
      return input(element.position);
    };
    last = run_side(spec_of("", program), Side::candidate, options, inputs, "out", std::move(positions), work);
    return last.values;
  }
  void use_protocols() {
    source = "protocols.cu";
    tensor("x", "in", 4096);
    tensor("out", "inout", 64);
    tensor("parts", "scratch", 4096);
    tensor("flags", "scratch", 8, "i32", "fill = 0");
  }
  static float sum(float start, int count, int step = 1) {
    for (int i = 0; i < count; ++i) start += input(std::int64_t{i} * step);
    return start;
  }

  exec::MachineRun last;
  int fetched = 0;
};

TEST_F(OnMachine, OnlyTheCtasThatACellNeedsAreRunThroughSeveralLaunches) {
  constexpr int kCount = 1 << 24;
  tensor("x", "in", kCount);
  tensor("between", "scratch", kCount);
  tensor("out", "out", kCount + 1);
  const std::string program = fmt::format("copy 65536 256 x between {0}; copy 131072 128 between out {0}", kCount);
  EXPECT_EQ(out(program, {kCount - 1, kCount}), (Values{input(kCount - 1), std::nullopt}));
  EXPECT_TRUE(last.is_complete);
  EXPECT_EQ(fetched, 256);
}

TEST_F(OnMachine, ARunThatWouldDoTooMuchGivesNoValue) {
  use_protocols();
  EXPECT_EQ(out("serial_sum<float> 1 1 x out 4096", {0}), Values{sum(input(0), 4096)});
  EXPECT_EQ(out("serial_sum<float> 1 1 x out 4096", {0}, 1000), Values{std::nullopt});
  EXPECT_FALSE(last.is_complete);
}

TEST_F(OnMachine, EveryCtaThatAddsToACellIsRun) {
  tensor("x", "in", 2);
  tensor("out", "out", 1, "i32", "fill = 5");
  EXPECT_EQ(out("count_within_cta 7 32 out", {0}), Values{5 + 7 * 32});
}

TEST_F(OnMachine, CtasWaitForEachOther) {
  use_protocols();
  EXPECT_EQ(out("all_meet 6 1 x parts flags out 6", {0, 5}), (Values{input(0) + input(5), input(5) + input(0)}));
  EXPECT_EQ(out("rows_in_turn 5 64 x out flags 1", {0}), Values{sum(input(0), 5, 64)});
  EXPECT_EQ(out("last_adds 5 2 x parts flags out 0", {0}), Values{input(0) + sum(0, 5)});
  EXPECT_EQ(out("cas_add 4 1 x out", {0}), Values{sum(input(0), 4)});
}

TEST_F(OnMachine, AValueThatWasNeverInitialisedIsNotMadeUp) {
  tensor("unset", "scratch", 32);
  tensor("out", "out", 32);
  EXPECT_EQ(out("copy 1 32 unset out 32", {3}), Values{std::nullopt});
  EXPECT_FALSE(last.is_complete);
}

}  // namespace
}  // namespace kerneq::testing
