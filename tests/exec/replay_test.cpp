#include "check/replay.h"

#include "exec/launches.h"

namespace kerneq::testing {
namespace {

using ::testing::HasSubstr;

class Replays : public Launches {
 protected:
  Replays() { tensor("x", "in", 64); }

  /// What becomes of an alarm if it is raised about these programs.
  Verdict about(std::string_view reference, std::string_view candidate, const Verdict& alarm) {
    const Spec spec = spec_of(reference, candidate);
    const Budget budget(options);
    const Kernels kernels = load_kernels(spec, options, budget);
    exec::Program first(kernels.tensors, kernels.reference.launches, kernels.reference.kernels);
    exec::Program second(kernels.tensors, kernels.candidate.launches, kernels.candidate.kernels);
    for (exec::Program* program : {&first, &second}) program->run(options, ~std::size_t{0}, budget);
    return replayed(alarm, {spec, kernels, first, second, options, budget});
  }
  static Inequivalent difference(std::string reference, std::string candidate) {
    return {{"out", {0}, std::move(reference), std::move(candidate), {.rest = 1}}};
  }
};

TEST_F(Replays, ADifferenceComesWithTheMachinesValues) {
  tensor("out", "out", 1);
  const auto& witness = std::get<Inequivalent>(run("pick 1 1 x out 3", "pick 1 1 x out 4").verdict).witness;
  const Tensor x = spec_of("", "pick 1 1 x out 3").tensors[0];
  ASSERT_TRUE(witness.machine.has_value());
  EXPECT_EQ(witness.machine->reference, machine_text(witness.inputs.value(x, 3), Type::f32));
  EXPECT_EQ(witness.machine->candidate, machine_text(witness.inputs.value(x, 4), Type::f32));
}

TEST_F(Replays, APlainDifferenceThatTheMachineDoesNotShowIsUnknown) {
  tensor("out", "out", 1);
  const Verdict verdict = about("pick 1 1 x out 3", "pick 1 1 x out 3", difference("1", "3/2"));
  EXPECT_THAT(std::get<Unknown>(verdict).reason, HasSubstr("gives 1 in both"));
}

TEST_F(Replays, ADifferenceBelowTheMachinesRoundingStands) {
  tensor("out", "out", 1);
  const Verdict verdict = about("pick 1 1 x out 3", "pick 1 1 x out 3", difference("1", "1.00000001"));
  EXPECT_EQ(verdict_name(verdict), "inequivalent");
}

TEST_F(Replays, ABadAddressIsMetOrTheVerdictIsUnknown) {
  tensor("out", "out", 1);
  const Unsafe alarm = std::get<Unsafe>(run("", "pick 1 1 x out 64").verdict);
  EXPECT_THAT(alarm.replay, HasSubstr("4 bytes at byte 256 of x, which has 256"));
  EXPECT_THAT(std::get<Unknown>(about("", "pick 1 1 x out 63", alarm)).reason, HasSubstr("does not reach it"));
}

TEST_F(Replays, AFaultOnSomeInputsIsReplayedOnItsWitness) {
  tensor("out", "out", 64);
  EXPECT_THAT(std::get<Unsafe>(run("", "overrun_if_large 1 64 x out").verdict).replay, HasSubstr("accesses 4 bytes"));
}

TEST_F(Replays, AnUnwrittenCellIsLeftAloneOrTheVerdictIsUnknown) {
  tensor("out", "out", 64);
  const Unsafe alarm = std::get<Unsafe>(run("copy 1 64 x out 64", "copy 1 64 x out 63").verdict);
  EXPECT_EQ(alarm.replay, "no CTA writes out[63]");
  EXPECT_EQ(verdict_name(about("", "copy 1 64 x out 64", alarm)), "unknown");
}

}  // namespace
}  // namespace kerneq::testing
