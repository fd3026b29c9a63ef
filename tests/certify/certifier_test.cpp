#include "certify/certifier.h"

#include <absl/strings/str_join.h>
#include <gmock/gmock.h>

#include "check/inputs.h"
#include "check/kernels.h"
#include "generated/trial.h"

namespace kerneq::certify {
namespace {

using ::testing::HasSubstr;
using ::testing::StartsWith;

/// Hands the certifier the claim that two kernels agree, whether they do or not.
class Claims : public ::testing::Test {
 protected:
  static constexpr std::uint32_t kCtas = 8;
  static constexpr std::uint32_t kThreads = 32;

  Claims() {
    for (const char* name : {"x", "y"}) files.tensor(name, Type::f32, Role::in, kCtas * kThreads);
    files.tensor("out", Type::f32, Role::out, kCtas * kThreads);
  }

  /// A side is instructions that compute %r from %a and %b, which are the thread's elements of x and y.
  std::string certify(std::string_view reference, std::string_view candidate) {
    testing::Trial folder;
    folder.spec.tensors = files.spec.tensors;
    folder.launch(Side::reference, kernel(reference), kCtas, kThreads);
    folder.launch(Side::candidate, kernel(candidate), kCtas, kThreads);
    const Spec spec = with_flags(folder.spec).value_or(folder.spec);
    const Budget budget(options);
    const Kernels kernels = load_kernels(spec, options, budget);
    exec::Program first(kernels.tensors, kernels.reference.launches, kernels.reference.kernels);
    exec::Program second(kernels.tensors, kernels.candidate.launches, kernels.candidate.kernels);
    first.run(options, 16, budget);
    second.run(options, 16, budget);
    if (tamper) tamper(second);
    const reduce::ProgramShapes first_shapes(first, budget);
    const reduce::ProgramShapes second_shapes(second, budget);
    const reduce::Pairing pairing(first_shapes, second_shapes, true, budget);
    steps.clear();
    verdict = Certifier::certify({proof, pairing, first, second}, options, budget, steps);
    const auto* unknown = std::get_if<Unknown>(&verdict);
    return unknown != nullptr ? "unknown: " + unknown->reason : std::string(verdict_name(verdict));
  }

  Tensor& x() { return files.spec.tensors[0]; }

  testing::Trial files;
  Options options = testing::trial_options();
  decide::Proof proof;
  std::function<void(exec::Program&)> tamper;
  Verdict verdict = Unknown{};
  std::vector<std::string> steps;

 private:
  static testing::Assembly kernel(std::string_view instructions) {
    testing::Assembly body;
    body.declare(".reg .f32 %a, %b, %r, %t; .reg .pred %p; .reg .b16 %h; .reg .b32 %n");
    const testing::Operand thread = body.global_thread();
    body.add("ld.global.f32", {"%a", body.element("x", thread)});
    body.add("ld.global.f32", {"%b", body.element("y", thread)});
    body.add(instructions);
    body.add("st.global.f32", {body.element("out", thread), "%r"});
    return body;
  }
};

constexpr const char* kRefused = "unknown: the sides were found equal, but the certifier disagrees";
constexpr const char* kCopy = "mov.f32 %r, %a";

TEST_F(Claims, ATrueClaimPassesAndTheStepsSayWhatWasChecked) {
  EXPECT_EQ(certify("add.f32 %t, %a, %b; mul.f32 %r, %t, %a", "mul.f32 %t, %a, %a; fma.rn.f32 %r, %a, %b, %t"),
            "equivalent");
  EXPECT_THAT(absl::StrJoin(steps, "\n"),
              ::testing::AllOf(HasSubstr("1 of 1 classes"), HasSubstr("ran the PTX of both sides")));
}

TEST_F(Claims, AFalseClaimIsUnknownAndAsksForAReport) {
  EXPECT_THAT(certify(kCopy, "add.f32 %r, %a, %b"),
              ::testing::AllOf(StartsWith(kRefused), HasSubstr("out["), HasSubstr("please report")));
}

TEST_F(Claims, AComparisonIsTriedAtItsEquality) {
  const auto gate = [](const char* relation) {
    return fmt::format("fma.rn.f32 %t, %a, 8.0, 5.0; setp.{}.f32 %p, %t, 1234.0; selp.f32 %r, 2.0, 3.0, %p", relation);
  };
  EXPECT_THAT(certify(gate("lt"), gate("le")), StartsWith(kRefused));
}

TEST_F(Claims, TheBoundsAreTriedAndKept) {
  const char* const clamped = "min.f32 %r, %a, 700.0";
  x().upper = Bound{700.0001L};
  EXPECT_THAT(certify(kCopy, clamped), StartsWith(kRefused));
  x().upper = Bound{700};
  EXPECT_EQ(certify(kCopy, clamped), "equivalent");
  x().lower = Bound{0, true};
  EXPECT_EQ(certify("mov.f32 %r, 1.0", "div.rn.f32 %r, %a, %a"), "equivalent");
}

TEST_F(Claims, NaNIsComparedUnlessOnlyWhereDefined) {
  const char* const root_squared = "sqrt.rn.f32 %t, %a; mul.f32 %r, %t, %t";
  EXPECT_THAT(certify(root_squared, kCopy), HasSubstr("is nan in the reference"));
  options.where_defined = true;
  EXPECT_EQ(certify(root_squared, kCopy), "equivalent");
  EXPECT_THAT(certify(kCopy, root_squared), HasSubstr("nan in the candidate"));
}

TEST_F(Claims, InfinitiesAndNaNAreInputsOnlyWhereAdmitted) {
  const char* const zero = "mov.f32 %r, 0.0";
  const char* const difference = "sub.f32 %r, %a, %a";
  EXPECT_EQ(certify(zero, difference), "equivalent");
  x().may_be_minus_inf = true;
  EXPECT_THAT(certify(zero, difference), StartsWith(kRefused));
  const char* const floored = "max.f32 %r, %a, 0fFF800000";
  EXPECT_EQ(certify(kCopy, floored), "equivalent");
  x().may_be_nan = true;
  EXPECT_THAT(certify(kCopy, floored), HasSubstr("is nan in the reference and -inf in the candidate"));
}

TEST_F(Claims, AReadingExplainsOnlyItsOwnRounding) {
  const char* const divided = "div.rn.f32 %r, %a, 3.0";
  const char* const scaled = "mul.f32 %r, %a, 0f3EAAAAAB";
  EXPECT_THAT(certify(divided, scaled), StartsWith(kRefused));
  proof.readings = {{Type::f32, 1.0F / 3, 1.0L / 3}};
  EXPECT_EQ(certify(divided, scaled), "equivalent");
  proof.readings = {{Type::f32, 0.3333F, 1.0L / 3}};
  EXPECT_THAT(certify(divided, "mul.f32 %r, %a, 0.3333"), StartsWith(kRefused));
}

TEST_F(Claims, AFoldedConstantIsReadOnlyAsWhatTheMachineMakesIt) {
  const char* const computed = "div.rn.f32 %t, 95.0, 100.0; sub.f32 %t, 1.0, %t; mul.f32 %r, %a, %t";
  proof.readings = {{Type::f32, 0.050000012F, 0.05L}};
  EXPECT_EQ(certify(computed, "mul.f32 %r, %a, 0.050000012"), "equivalent");
  proof.readings = {{Type::f32, 0.05001F, 0.05L}};
  EXPECT_THAT(certify(computed, "mul.f32 %r, %a, 0.05001"), StartsWith(kRefused));
}

TEST_F(Claims, AMaskIsReliedOnOnlyWhereItUnderflows) {
  const char* const masked = "add.f32 %t, %a, -10000.0; ex2.approx.f32 %r, %t";
  proof.readings = {{Type::f32, -1e4, -INFINITY}};
  x().upper = Bound{9800};
  EXPECT_EQ(certify("mov.f32 %r, 0.0", masked), "equivalent");
  x().upper = Bound{9990};
  EXPECT_THAT(certify("mov.f32 %r, 0.0", masked), StartsWith(kRefused));
  x().upper.reset();
  EXPECT_THAT(certify("mov.f32 %r, 0.0", masked), StartsWith(kRefused));
  proof.input_size = 100;
  EXPECT_EQ(certify("mov.f32 %r, 0.0", masked), "equivalent");
}

TEST_F(Claims, ADifferenceMustBeWithinItsBound) {
  const char* const nearly = "fma.rn.f32 %r, %a, 0f30800000, %a";  // x (1 + 2^-30)
  proof.difference_bound = 0x1p-29;
  EXPECT_EQ(certify(kCopy, nearly), "equivalent");
  EXPECT_EQ(std::get<Equivalent>(verdict).difference_bound, 0x1p-29);
  proof.difference_bound = 0x1p-31;
  EXPECT_THAT(certify(kCopy, nearly), StartsWith(kRefused));
  proof.difference_bound = 1e-3;
  EXPECT_THAT(certify(kCopy, nearly), HasSubstr("over half an ulp"));
}

TEST_F(Claims, ATermThatThePtxDoesNotComputeIsFoundInAnyCta) {
  tamper = [](exec::Program& program) {
    for (const auto& source : program.templates()) {
      for (exec::Cell& cell : source->cells) cell.value = term::kZero;
    }
  };
  for (std::uint32_t cta = 0; cta < kCtas; ++cta) {
    const std::string one_cta =
        fmt::format("mov.u32 %n, %ctaid.x; setp.eq.u32 %p, %n, {}; selp.f32 %r, 1.0, 0.0, %p", cta);
    EXPECT_THAT(certify("mov.f32 %r, 0.0", one_cta), HasSubstr("a run of the candidate's PTX leaves 1 in")) << cta;
  }
}

TEST_F(Claims, RoundingAndOverflowOnTheMachineAreNoDisagreement) {
  EXPECT_EQ(certify("mul.f32 %r, %a, %b", "mul.f32 %t, %a, %b; cvt.rn.f16.f32 %h, %t; cvt.f32.f16 %r, %h"),
            "equivalent");
  EXPECT_EQ(certify(kCopy, "add.f32 %t, %a, 1e6; sub.f32 %r, %t, 1e6"), "equivalent");
  EXPECT_EQ(certify("mul.f32 %t, %b, 9.0; ex2.approx.f32 %t, %t; fma.rn.f32 %r, %t, 0.0, %a", kCopy), "equivalent");
}

TEST_F(Claims, TheSignOfAZeroUnderADivisionGivesAWitness) {
  const char* const forwards = "sub.f32 %t, %a, %b; div.rn.f32 %r, 1.0, %t";
  ASSERT_EQ(certify(forwards, "sub.f32 %t, %b, %a; div.rn.f32 %r, -1.0, %t"), "inequivalent");
  const Witness witness = std::get<Inequivalent>(verdict).witness;
  EXPECT_EQ(witness.reference, "inf");
  EXPECT_EQ(witness.candidate, "-inf");
  EXPECT_EQ(witness.inputs.value(x(), witness.index[0]), witness.inputs.value(files.spec.tensors[1], witness.index[0]));

  const char* const negated = "neg.f32 %t, %a; rcp.rn.f32 %r, %t";
  EXPECT_EQ(certify("sub.f32 %t, 0.0, %a; rcp.rn.f32 %r, %t", negated), "inequivalent");
  EXPECT_EQ(certify("div.rn.f32 %r, -1.0, %a", negated), "equivalent");
}

}  // namespace
}  // namespace kerneq::certify
