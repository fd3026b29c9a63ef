// An instruction with a word that is not modelled gives `unknown`, but only if a thread gets to it.
#include <gmock/gmock.h>

#include "generated/trial.h"

namespace kerneq::testing {
namespace {

/// Both sides write 1, and the threads of the candidate below `threads` first run the instruction.
Verdict verdict_with(const std::string& opcode, unsigned width, const Operands& operands, int threads) {
  Trial trial;
  trial.tensor("y", Type::u32, Role::out, 4);
  for (const Side side : {Side::reference, Side::candidate}) {
    Assembly code;
    const Operand thread = code.special("tid.x");
    code.when(code.test("lt.s32", thread, side == Side::candidate ? threads : 0), [&] {
      const Operand result = code.make(width, opcode, operands);
      code.add("st.global.u32",
               {code.element("y", thread), width == 1 ? code.word("selp.b32", {2, 3, result}) : result});
    });
    code.add("st.global.u32", {code.element("y", thread), 1});
    trial.launch(side, code, 1, 4);
  }
  return check(trial.spec, trial_options()).verdict;
}

void expect_unknown_if_reached(const std::string& opcode, unsigned width, const Operands& operands) {
  EXPECT_EQ(verdict_name(verdict_with(opcode, width, operands, 0)), "equivalent") << opcode;
  const Verdict reached = verdict_with(opcode, width, operands, 1);
  ASSERT_EQ(verdict_name(reached), "unknown") << opcode;
  EXPECT_THAT(std::get<Unknown>(reached).reason, ::testing::HasSubstr("the instruction " + opcode));
}

TEST(UnmodelledInstructions, MatterOnlyWhereAThreadGetsToThem) {
  expect_unknown_if_reached("vabsdiff.u32.u32.u32", 32, {1, 2});        // an unknown opcode
  expect_unknown_if_reached("vmad.u32.u32.u32", 32, {1, 2, 3});         // one that no family has
  expect_unknown_if_reached("testp.normal.f32", 1, {1.0F});             // an unknown modifier
  expect_unknown_if_reached("lop3.or.b32", 32, {1, 2, 3, 4});           // one that its family does not take
  expect_unknown_if_reached("cvt.pack.sat.u4.s32.b32", 32, {1, 2, 3});  // a type of less than a byte
}

}  // namespace
}  // namespace kerneq::testing
