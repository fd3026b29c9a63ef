#include "spec/expression.h"

#include <gmock/gmock.h>

namespace kerneq::spec {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::int64_t value_of(const std::string& text) { return evaluate(text, {{"ROWS", 7}, {"D", 4}}, {"a.toml", 3}); }

void expect_refused(const std::string& text, const std::string& cause) {
  EXPECT_THAT([&] { value_of(text); },
              ThrowsMessage<InputError>(testing::AllOf(HasSubstr("a.toml:3: "), HasSubstr(cause))));
}

TEST(Expression, OperatorsBindAsInC) {
  EXPECT_EQ(value_of("1 + 2 * ROWS - D"), 11);
  EXPECT_EQ(value_of("(1+2)*D"), 12);
  EXPECT_EQ(value_of("100 / 10 / 5 - 1 - 0x10"), -15);
  EXPECT_EQ(value_of("min(ROWS, max(D, 5), 6)"), 5);
}

TEST(Expression, DivisionRoundsDownAndCdivUp) {
  EXPECT_EQ(value_of("-ROWS / 2"), -4);
  EXPECT_EQ(value_of("-ROWS % 2"), 1);
  EXPECT_EQ(value_of("ROWS % -2"), -1);
  EXPECT_EQ(value_of("cdiv(ROWS, 2)"), 4);
  EXPECT_EQ(value_of("cdiv(-ROWS, 2)"), -3);
}

TEST(Expression, ComparisonsAndLogicBindAsInPython) {
  EXPECT_EQ(value_of("1 < D < 3"), 0);
  EXPECT_EQ(value_of("ROWS & 3 == 3"), 1);
  EXPECT_EQ(value_of("!ROWS == 4"), 1);
  EXPECT_EQ(value_of("D > 4 && 1 / 0 || ROWS"), 1);
  EXPECT_EQ(value_of("D in (2, 4) and not ROWS not in (7,)"), 1);
  EXPECT_EQ(value_of("-ROWS // 2 + 1_000 + 0b11 + 0o10 + 010 + True"), 1018);
}

TEST(Expression, OnlyTheResultMustFit) { EXPECT_EQ(value_of("0x4000000000000000 * D / 8"), std::int64_t{1} << 61); }

TEST(Expression, AShapeMayHaveTheNameOfAKeyword) {
  EXPECT_EQ(evaluate("not - in * True + or", {{"not", 9}, {"in", 2}, {"True", 3}, {"or", 1}}, {}), 4);
}

TEST(Expression, AnOffsetIsASum) {
  EXPECT_EQ(evaluate_offset("- 2 + (7 & 4)", {}, {}), 2);
  EXPECT_THAT([] { return evaluate_offset("+ 7 & 4", {}, {}); }, ThrowsMessage<InputError>(HasSubstr("one of + -")));
}

TEST(Expression, ALongSumIsNotDeep) {
  std::string text = "0";
  for (int i = 0; i < 100000; ++i) text += "+1";
  EXPECT_EQ(value_of(text), 100000);
}

TEST(Expression, OverflowAndDivisionByZeroAreRefused) {
  expect_refused("9223372036854775807 + 1", "64 bits");
  expect_refused("99999999999999999999", "64 bits");
  expect_refused("(-9223372036854775807 - 1) / -1", "64 bits");
  expect_refused("1 % (D - 4)", "divides by zero");
  expect_refused("cdiv(1, 0)", "divides by zero");
}

TEST(Expression, BadSyntaxIsNamed) {
  expect_refused("", "at the end");
  expect_refused("(1", "expected \")\"");
  expect_refused("1 << 2", "expected an operator");
  expect_refused("1.5", "without quotes");
  expect_refused("ROW", "did you mean \"ROWS\"?");
  expect_refused("cdvi(1, 2)", "did you mean \"cdiv\"?");
  expect_refused("min(1)", "two arguments");
  expect_refused("0b12", "base 2");
  expect_refused("'f16' + 1", "is a word");
  expect_refused("'f16", "not closed");
}

TEST(Expression, DeepNestingIsRefused) {
  expect_refused(std::string(100000, '('), "nested");
  expect_refused(std::string(100000, '-'), "nested");
  expect_refused(std::string(100000, '!'), "nested");
}

}  // namespace
}  // namespace kerneq::spec
