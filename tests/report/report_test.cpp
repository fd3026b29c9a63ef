#include "kerneq/report.h"

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "base/words.h"

namespace kerneq {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::Not;

Spec example_spec() {
  return {.file = "a.toml",
          .shape = {{"T", 2}},
          .tensors = {{.name = "x", .shape = {2, 4}},
                      {.name = "count", .type = Type::i32, .shape = {2}, .lower = Bound{3}},
                      {.name = "eps", .type = Type::f16, .by_value = true, .lower = Bound{0.1}},
                      {.name = "out", .shape = {2, 4}, .role = Role::out}},
          .candidate = {{.source = "k.cu", .kernel = "fast", .grid = {2, 3, 1}, .block = {32, 1, 1}}}};
}

Report example_difference() {
  const Location here{__FILE__, __LINE__};  // the line that wrote it
  Inequivalent verdict{.witness = {"out", {1, 0}, "-1", "0"},
                       .reference = {"x[1, 2]", here},
                       .candidate = {"0"},
                       .difference = "-x[1, 2]",
                       .cells = {{"out", 2, 8, "out[:, 0]"}}};
  verdict.witness.inputs.tensors["x"].elements[6] = -0.5;
  return {.verdict = verdict, .assumptions = {"0.33333334 is 1/3"}};
}

TEST(Exact, EveryNumberIsAFractionInLowestTerms) {
  EXPECT_EQ(words::exact(-0.0), "-0");
  EXPECT_EQ(words::exact(-0.375), "-3/8");
  EXPECT_EQ(words::exact(0.1F), "13421773/134217728");
  EXPECT_EQ(words::exact(18446744073709551615.0L), "18446744073709551615");
  EXPECT_EQ(words::exact(0x1p100), "1267650600228229401496703205376");
  EXPECT_EQ(words::exact(0x1p-1074).size(), 2 + 324);
}

TEST(Inputs, TheDefaultIsClampedToAValueThatTheTypeHolds) {
  const Spec spec = example_spec();
  const Inputs inputs{.tensors = {{"x", {.rest = 7, .elements = {{1, 2}}}}}};
  EXPECT_EQ(inputs.value(spec.tensors[0], 1), 2);
  EXPECT_EQ(inputs.value(spec.tensors[0], 0), 7);
  EXPECT_EQ(inputs.value(spec.tensors[1], 0), 3);
  EXPECT_EQ(inputs.value(spec.tensors[2], 0), 1639.0 / 16384);
}

TEST(Json, AWitnessNamesADefaultOnlyWhereClampingWouldNotGiveIt) {
  const json report = json::parse(to_json(example_spec(), example_difference()));
  EXPECT_EQ(report["verdict"], "inequivalent");
  EXPECT_EQ(report["witness"], json::parse(R"({"tensor": "out", "index": [1, 0], "reference": "-1", "candidate": "0",
    "default": "0", "inputs": {"x": {"6": "-1/2"}, "eps": {"default": "1639/16384"}}})"));
}

TEST(Json, BadUtf8IsReplaced) {
  EXPECT_EQ(json::parse(to_json({}, {.verdict = Unknown{"a\xff"}}))["reason"], "a\uFFFD");
}

TEST(Text, ADifferenceShowsItsInputItsCellsAndItsSourceLine) {
  const std::string text = to_text(example_spec(), example_difference());
  for (const char* part : {"inequivalent: out[1, 0] is -1 in the reference and 0", "x[1, 2] = -1/2", "all of count = 3",
                           "every other input = 0", "2 of 8: out[:, 0]", "// the line that wrote it",
                           "does not write this cell", "fast<<<(2, 3), 32>>>", "3 <= count", "0.33333334 is 1/3"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_THAT(text, Not(HasSubstr("\x1b")));
}

TEST(Text, ARaceShowsBothAccesses) {
  const Report race{.verdict = Unsafe{.memory = "out[1, 1]",
                                      .accesses = {{"write", {1, 0, 0}, {0, 2, 0}, "fast", {"k.cu", 5}},
                                                   {"read", {3, 0, 0}, {1, 0, 0}, "fast", {"k.cu", 9}}}}};
  const std::string text = to_text(example_spec(), race);
  for (const char* part : {"race in the candidate", "out[1, 1]", "thread 1 of CTA (0, 2)", "k.cu:5", "k.cu:9"}) {
    EXPECT_THAT(text, HasSubstr(part));
  }
  EXPECT_EQ(json::parse(to_json(example_spec(), race))["accesses"][1]["thread"], json({3, 0, 0}));
}

TEST(Text, ALongChainOfCallsKeepsItsEndsAndJsonHasAllOfIt) {
  Access access{"read", {}, {}, "fast", {"tile.h", 100}};
  for (int line = 1; line <= 20; ++line) access.called_from.push_back({"k.cu", line});
  const Report report{.verdict = Unsafe{.accesses = {access}}};
  const std::string text = to_text(example_spec(), report);
  for (const char* part : {"called from k.cu:2\n", "10 more calls", "called from k.cu:13\n", "called from k.cu:20\n"})
    EXPECT_THAT(text, HasSubstr(part));
  const json calls = json::parse(to_json(example_spec(), report))["accesses"][0]["called_from"];
  EXPECT_EQ(calls.size(), 20);
  EXPECT_EQ(calls[0], json({{"file", "k.cu"}, {"line", 1}}));
}

TEST(Text, UsersTextIsShortenedAndCannotCommandTheTerminal) {
  const std::string text = to_text({}, {.verdict = Unknown{"\x1b[2J\xc2\x9b\u00e9" + std::string(100000, 'x')}});
  EXPECT_THAT(text, HasSubstr("unknown: ?[2J??\u00e9x"));
  EXPECT_LT(text.size(), 1000);
}

}  // namespace
}  // namespace kerneq
