#include <gmock/gmock.h>

#include <bit>

#include "base/tensor_map.h"
#include "kerneq/spec.h"

namespace kerneq {
namespace {

std::vector<argument::Field> fields_of(const std::string& argument) {
  const std::string file = R"([tensors]
x = { type = "f16", shape = [6, 64], role = "in" }
[scalars]
s = { type = "f32" }
[[candidate]]
source = "k.cu"
kernel = "k"
grid = [1]
block = [1]
args = [)";
  return std::get<argument::Struct>(parse_spec(file + argument + "]", "a.toml").candidate[0].args[0]).fields;
}

std::vector<std::uint32_t> offsets_of(const std::string& members) {
  std::vector<std::uint32_t> offsets;
  std::ranges::transform(fields_of("{ struct = [" + members + "] }"), std::back_inserter(offsets),
                         &argument::Field::offset);
  return offsets;
}

void expect_argument_refused(const std::string& argument, const std::string& cause) {
  using testing::HasSubstr;
  EXPECT_THAT([&] { fields_of(argument); },
              testing::ThrowsMessage<InputError>(testing::AllOf(HasSubstr("a.toml:10: "), HasSubstr(cause))));
}

TEST(Struct, MembersAreLaidOutAsInC) {
  using testing::ElementsAre;
  EXPECT_THAT(offsets_of(R"({ u8 = 1 }, { ptr = "x" }, { i16 = [1, 2, 3] }, { f32 = "s" })"),
              ElementsAre(0, 8, 16, 18, 20, 24));
  EXPECT_THAT(offsets_of("{ u8 = 1 }, { struct = [{ i32 = 1 }, { u8 = 1 }] }, { u8 = 1 }"), ElementsAre(0, 4, 8, 12));
  EXPECT_THAT(offsets_of("{ u8 = 1 }, { i32 = 1, offset = 1 }, { f32 = [1, 2], align = 16 }"),
              ElementsAre(0, 1, 16, 20));
  EXPECT_EQ(offsets_of(R"({ u8 = 1 }, { tensor_map = "x", box = [2, 8] })")[1], 64);
}

TEST(Struct, BadMembersAreRefused) {
  expect_argument_refused("{ struct = [4] }", "needs its type");
  expect_argument_refused("{ struct = [{ i32 = 1, u32 = 1 }] }", "exactly one type");
  expect_argument_refused("{ struct = [{ i32 = 1 }, { i32 = 1, offset = 2 }] }", "before byte 4");
  expect_argument_refused("{ struct = [{ i32 = 1, offset = 4294967296 }] }", "more than");
  expect_argument_refused("{ struct = [{ i32 = 1, align = 3 }] }", "power of two");
  expect_argument_refused(R"({ struct = [{ ptr = "x + 385" }] })", "element 385");
}

TEST(TensorMap, ItsAxesAreListedOutermostFirst) {
  const auto fields = fields_of(R"({ tensor_map = "x + 8", box = [2, 32], swizzle = 64 })");
  EXPECT_EQ(std::get<argument::Address>(fields[0].value).element, 8);
  std::array<std::int64_t, 16> words{};
  for (std::size_t i = 1; i < words.size(); ++i) words.at(i) = std::get<argument::Integer>(fields[i].value).value;
  const auto map = std::bit_cast<TensorMap>(words);
  EXPECT_THAT(map.extents, testing::ElementsAre(64, 6, 0, 0, 0));
  EXPECT_THAT(map.box, testing::ElementsAre(32, 2, 0, 0, 0));
  EXPECT_EQ(map.strides[0], 128);
  EXPECT_EQ(map.swizzle, TensorMap::Swizzle::bytes64);
}

TEST(TensorMap, TheDriversRulesHold) {
  expect_argument_refused(R"({ tensor_map = "x + 4", box = [2, 8] })", "its address");
  expect_argument_refused(R"({ tensor_map = "x", box = [65537, 8] })", "1 to 256");
  expect_argument_refused(R"({ tensor_map = "x", box = [2, 4] })", "a row of its box");
  expect_argument_refused(R"({ tensor_map = "x", box = [2, 32], swizzle = 32 })", "no longer than the swizzle");
  expect_argument_refused(R"({ tensor_map = "x", box = [2, 8], shape = [6, 60] })", "each stride");
  expect_argument_refused(R"({ tensor_map = "x", box = [2, 8], atomicity = 32 })", "only a swizzle of 128 bytes");
  expect_argument_refused(R"({ tensor_map = "x", box = [2, 8], packed = "b4x16" })", "a tensor of bytes");
  const std::string im2col = R"({ tensor_map = "x", shape = [1, 2, 3, 64], box = [4, 8], lower_corner = )";
  expect_argument_refused(im2col + "[0, 0], upper_corner = [-2, 0] }", "its bounding box must not be empty");
  expect_argument_refused(im2col + "[0, -129], upper_corner = [0, 0] }", "a corner must fit");
  expect_argument_refused(im2col + "[0], upper_corner = [0] }", "an entry for each axis");
  expect_argument_refused(R"({ tensor_map = "s", box = [8] })", "a tensor's address");
}

}  // namespace
}  // namespace kerneq
