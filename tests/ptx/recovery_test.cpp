// What the parser cannot read is skipped, and never changes the meaning of the rest.
#include <gmock/gmock.h>

#include "fixture.h"

namespace kerneq::ptx {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;

std::vector<std::string> spellings_in(const std::string& text) {
  std::vector<std::string> spellings;
  for (const Instruction& instruction : link_text(text).code) spellings.push_back(instruction.spelling);
  return spellings;
}

TEST(Recovery, AStatementBecomesAnUnknownInstructionWithItsGuard) {
  const Kernel kernel = link_text(entry("@!%p1 st.new.b32 [%d1], {%r1, (%r2)}, %next; bar.sync 0;"));
  ASSERT_EQ(kernel.code.size(), 3);
  EXPECT_EQ(kernel.code[0].opcode, Opcode::unknown);
  EXPECT_THAT(kernel.code[0].spelling, StartsWith("st.new.b32, which kerneq cannot read"));
  EXPECT_TRUE(kernel.code[0].guard.value_or(Operand{}).negated);
  EXPECT_EQ(kernel.code[1].opcode, Opcode::bar);
}

TEST(Recovery, TheNamesOfADeclarationStillHideThoseOutsideItsScope) {
  EXPECT_THAT(spellings_in(entry("{ .reg .b512 %r<4>; bar.sync %r1; bar.sync 0; } bar.sync %r1;")),
              ElementsAre(HasSubstr("in the declaration of \"%r1\""), "bar.sync", "bar.sync", "exit"));
}

TEST(Recovery, AVariableIsNotUsedWithoutItsInitialiser) {
  const std::string variables = ".global .u32 good = 1; .global .u32 bad[2] = {1, new(good)};";
  EXPECT_THAT(spellings_in(entry("st.u32 [good], 0; st.u32 [bad], 0;", variables)),
              ElementsAre("st.u32", HasSubstr("cannot read"), "exit"));
  EXPECT_THROW(parse_text(entry("", ".extern .global .u32 bad[2]; " + variables)), SyntaxError);
}

TEST(Recovery, AFunctionLosesItsBodyIfALabelMayBeHidden) {
  EXPECT_THAT(spellings_in(entry("call f;", ".func f() { .new L: bar.sync 0; }")), ElementsAre("call", "exit"));
}

TEST(Recovery, AKernelThatIsSkippedIsUndecidedAndLeavesTheOthers) {
  const std::string text = entry("bar.sync 0;", ".entry odd() .new 4 { ret; }");
  EXPECT_THAT(spellings_in(text), ElementsAre("bar.sync", "exit"));
  EXPECT_THROW(link_text(text, "odd"), Undecided);
}

}  // namespace
}  // namespace kerneq::ptx
