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
}

TEST(Expression, DeepNestingIsRefused) {
  expect_refused(std::string(100000, '('), "nested");
  expect_refused(std::string(100000, '-'), "nested");
}

}  // namespace
}  // namespace kerneq::spec
