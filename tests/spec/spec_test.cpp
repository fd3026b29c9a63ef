#include "kerneq/spec.h"

#include <absl/strings/str_replace.h>
#include <gmock/gmock.h>

#include <random>

#include "base/addresses.h"

namespace kerneq {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kFile = R"([shape]
T = 2
[tensors]
x = { type = "f32", shape = ["T", 4], role = "in", min = 0 }
pos = { type = "u8", shape = ["T"], role = "in", values = [1, "T"] }
[scalars]
lambda = { type = "f16", above = 0 }
[[candidate]]
source = "k.cu"
kernel = "k"
defines = { HEAD = "T * 3" }
grid = ["T"]
block = [32, 2]
shared = "4 * T"
args = ["x + 4", "lambda", "null", "T", 1e-5]
)";

Spec edited(const std::string& from, const std::string& to) {
  return parse_spec(absl::StrReplaceAll(kFile, {{from, to}}), "dir/a.toml");
}

void expect_refused(const std::string& from, const std::string& to, int line, const std::string& cause) {
  const std::string place = "dir/a.toml:" + std::to_string(line) + ": ";
  EXPECT_THAT([&] { edited(from, to); }, ThrowsMessage<InputError>(testing::AllOf(HasSubstr(place), HasSubstr(cause))))
      << to;
}

TEST(Spec, TensorsKeepTheFilesOrder) {
  const Spec spec = parse_spec(kFile, "dir/a.toml");
  ASSERT_EQ(spec.tensors.size(), 3);
  EXPECT_EQ(spec.tensors[0].name, "x");
  EXPECT_THAT(spec.tensors[0].shape, ElementsAre(2, 4));
  EXPECT_THAT(spec.tensors[1].values, ElementsAre(1, 2));
  EXPECT_TRUE(spec.tensors[2].by_value);
  EXPECT_TRUE(spec.tensors[2].lower->exclusive);
}

TEST(Spec, ALaunchHasItsExpressionsEvaluated) {
  const Launch launch = parse_spec(kFile, "dir/a.toml").candidate.at(0);
  EXPECT_EQ(launch.source, "dir/k.cu");
  EXPECT_EQ(launch.defines.at("HEAD"), 6);
  EXPECT_THAT(launch.block, ElementsAre(32, 2, 1));
  EXPECT_EQ(launch.shared, 8);
  EXPECT_EQ(std::get<argument::Address>(launch.args[0]).element, 4);
  EXPECT_EQ(std::get<argument::Scalar>(launch.args[1]).tensor, 2);
  EXPECT_TRUE(std::holds_alternative<argument::Null>(launch.args[2]));
  EXPECT_EQ(std::get<argument::Integer>(launch.args[3]).value, 2);
  EXPECT_EQ(std::get<argument::Float>(launch.args[4]).value, 1e-5);
}

TEST(Spec, AnOverrideReplacesAKnownNameOnly) {
  const std::string text = absl::StrReplaceAll(kFile, {{"values = [1, \"T\"]", "fill = 1"}});
  EXPECT_EQ(parse_spec(text, "a.toml", {{"T", 9}}).candidate[0].grid[0], 9);
  const auto unknown = [&] { return parse_spec(text, "a.toml", {{"t", 9}}); };
  EXPECT_THAT(unknown, ThrowsMessage<InputError>(HasSubstr("did you mean \"T\"?")));
}

TEST(Spec, AShapeEntryFollowsTheOverriddenOnesAboveIt) {
  const std::string text = absl::StrReplaceAll(kFile, {{"T = 2", "Z = 9\nT = \"Z - 1\""}});
  EXPECT_EQ(parse_spec(text, "a.toml", {{"Z", 3}}).shape.at("T"), 2);
}

TEST(Spec, AByteOrderMarkCrlfAndLetterCaseMakeNoDifference) {
  const std::string text = "\xEF\xBB\xBF" + absl::StrReplaceAll(kFile, {{"\n", "\r\n"}, {"f16", "F16"}});
  const Spec spec = parse_spec(text, "a.toml");
  EXPECT_EQ(spec.tensors.at(2).type, Type::f16);
  EXPECT_EQ(spec.tensors.at(2).where.line, 7);
}

TEST(Spec, AMisspeltNameGetsASuggestion) {
  expect_refused("grid", "gird", 12, "did you mean \"grid\"?");
  expect_refused("[scalars]", "[scalar]", 6, "did you mean \"scalars\"?");
  expect_refused("\"f32\"", "\"fp32\"", 4, "did you mean \"f32\"?");
  expect_refused("\"lambda\"", "\"lamda\"", 15, "did you mean \"lambda\"?");
}

TEST(Spec, AnImpossibleLaunchIsRefused) {
  expect_refused("[32, 2]", "[32, 33]", 13, "1056 threads");
  expect_refused("[32, 2]", "[1, 1, 65]", 13, "block.z");
  expect_refused("[32, 2]", "[]", 13, "one to three");
  expect_refused("grid = [\"T\"]", "grid = [4294967297]", 12, "grid.x");
  expect_refused("grid = [\"T\"]", "grid = [1, 0]", 12, "grid.y");
  expect_refused("4 * T", "200000", 14, "shared");
  expect_refused("4 * T", "-1", 14, "shared");
  expect_refused("x + 4", "x + 9", 15, "8 elements");
}

TEST(Spec, ARangeMustHoldAValueOfTheType) {
  expect_refused("min = 0", "min = 1, max = 0", 4, "empty range");
  expect_refused("min = 0", "min = 0.1, max = 0.1", 4, "empty range");
  expect_refused("above = 0", "above = 65504", 7, "empty range");
  expect_refused("above = 0", "above = 1, below = 1.0009765625", 7, "empty range");
  expect_refused("values = [1, \"T\"]", "above = 1, below = 2", 5, "empty range");
  expect_refused("values = [1, \"T\"]", "below = 0", 5, "empty range");
  EXPECT_NO_THROW(edited("above = 0", "above = 1, max = 1.0009765625"));
}

TEST(Spec, ValuesMustFitInNumberAndSize) {
  expect_refused("[1, \"T\"]", "[1]", 5, "2 elements");
  expect_refused("[1, \"T\"]", "[1, 256]", 5, "cannot hold 256");
  expect_refused("[1, \"T\"]", "[1, 0.5]", 5, "cannot hold 0.5");
  expect_refused("min = 0", "fill = 1e39", 4, "cannot hold");
  expect_refused("[\"T\", 4]", "[4294967296, 4294967296]", 4, "more than");
  EXPECT_NO_THROW(edited("min = 0", "fill = -inf"));
}

TEST(Spec, AValueMayBeAnAddress) {
  const std::string plain = R"("u8", shape = ["T"], role = "in", values = [1, "T"])";
  const auto table = [](const std::string& value) {
    return R"("i64", shape = [2], role = "in", values = ["null", )" + value + "]";
  };
  const Spec spec = edited(plain, table("\"x + T\""));
  EXPECT_THAT(spec.tensors[1].values, ElementsAre(0, tensor_address(0) + 8));
  expect_refused(plain, table("\"x + 9\""), 5, "which has 8 elements");
  expect_refused(plain, table("\"lambda\""), 5, "is symbolic");
  expect_refused("[1, \"T\"]", "[1, \"x\"]", 5, "only i64 and u64");
}

TEST(Spec, ANameIsDeclaredOnce) {
  expect_refused("lambda = ", "x = ", 7, "at line 4");
  expect_refused("pos = ", "T = ", 5, "[shape]");
}

TEST(Spec, MalformedTomlIsRefusedWithItsLine) {
  expect_refused("T = 2", "T = = 2", 2, "TOML");
  expect_refused("[[candidate]]", "[candidate]", 8, "double brackets");
  expect_refused("kernel = \"k\"", "", 8, "\"kernel\"");
  expect_refused("T = 2", "T = " + std::string(100000, '['), 2, "nested");
  expect_refused("T = 2", absl::StrReplaceAll(std::string(100000, 'a'), {{"a", "','."}}) + "a = 1", 2, "dotted key");
}

TEST(Spec, NoMutationEndsInAnythingButAnInputError) {
  std::mt19937 random(1);
  int refused = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string text = kFile;
    for (int edit = 0; edit <= i % 3; ++edit) text[random() % text.size()] = text[random() % text.size()];
    try {
      validate(parse_spec(text, "a.toml"));
    } catch (const InputError&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace kerneq
