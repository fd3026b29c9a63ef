// PTX ISA, "Logic and Shift Instructions", and the instructions on fields of bits, each worked out bit by bit.
#include <gtest/gtest.h>

#include <algorithm>

#include "instructions/samples.h"

namespace kerneq::testing {
namespace {

bool bit(Bits word, Bits position) { return (word >> position & 1U) != 0; }

Bits from_bits(unsigned width, const std::function<bool(unsigned)>& bit_at) {
  Bits word = 0;
  for (unsigned i = 0; i < width; ++i) word |= Bits{bit_at(i)} << i;
  return word;
}

TEST(BitInstructions, LogicWorksOnWordsAndPredicates) {
  for (const unsigned width : {1U, 16U, 32U, 64U}) {
    const std::string type = width == 1 ? ".pred" : fmt::format(".b{}", width);
    const Domain word = width == 1 ? predicates() : integers(width);
    expect_meaning({"and" + type, width}, {word, word}, [](const Sample& in) { return in[0] & in[1]; });
    expect_meaning({"or" + type, width}, {word, word}, [](const Sample& in) { return in[0] | in[1]; });
    expect_meaning({"xor" + type, width}, {word, word}, [](const Sample& in) { return in[0] ^ in[1]; });
    expect_meaning({"not" + type, width}, {word}, [](const Sample& in) { return ~in[0]; });
    if (width > 1) expect_meaning({"cnot" + type, width}, {word}, [](const Sample& in) { return in[0] == 0; });
  }
}

TEST(BitInstructions, Lop3FollowsItsTruthTable) {
  for (const unsigned table : {0x00, 0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x96, 0xca, 0xe8, 0xea, 0xff}) {
    expect_meaning({"lop3.b32", 32, Operands{table}}, std::vector(3, integers(32)), [&](const Sample& in) {
      return from_bits(32,
                       [&](unsigned i) { return bit(table, 4 * bit(in[0], i) + 2 * bit(in[1], i) + bit(in[2], i)); });
    });
  }
}

TEST(BitInstructions, ShiftsClampTheirAmount) {
  for (const Integer type : kIntegers) {
    const std::vector operands{integers(type.width), amounts()};
    expect_meaning({"shr." + type.name(), type.width}, operands,
                   [&](const Sample& in) { return type.number(in[0]) >> std::min<Bits>(in[1], type.width); });
    if (type.is_signed) continue;
    expect_meaning({fmt::format("shl.b{}", type.width), type.width}, operands,
                   [&](const Sample& in) { return in[1] < type.width ? in[0] << in[1] : 0; });
  }
}

TEST(BitInstructions, AmountsClampOrWrapAsTheModeSays) {
  for (const std::string mode : {"clamp", "wrap"}) {
    const auto amount = [&](Bits x) { return mode == "wrap" ? x % 32 : std::min<Bits>(x, 32); };
    const std::vector funnel{integers(32), integers(32), amounts()};
    expect_meaning({"shf.l." + mode + ".b32", 32}, funnel,
                   [&](const Sample& in) { return (in[1] << 32 | in[0]) << amount(in[2]) >> 32; });
    expect_meaning({"shf.r." + mode + ".b32", 32}, funnel,
                   [&](const Sample& in) { return (in[1] << 32 | in[0]) >> amount(in[2]); });
    expect_meaning({"bmsk." + mode + ".b32", 32}, {amounts(), amounts()},
                   [&](const Sample& in) { return ones(amount(in[1])) << amount(in[0]); });
    for (const bool is_signed : {false, true}) {
      expect_meaning({"szext." + mode + "." + Integer{32, is_signed}.name(), 32}, {integers(32), amounts()},
                     [&](const Sample& in) {
                       const auto width = static_cast<unsigned>(amount(in[1]));
                       return width == 0 ? 0 : Integer{width, is_signed}.number(in[0]);
                     });
    }
  }
}

TEST(BitInstructions, FieldsStopAtTheEndOfTheWord) {
  for (const Integer type : kIntegers) {
    if (type.width == 16) continue;
    const Domain word = integers(type.width);
    const Bits last = type.width - 1;
    expect_meaning({"bfe." + type.name(), type.width}, {word, amounts(), amounts()}, [&](const Sample& in) {
      const Bits start = in[1] & 0xff;
      const Bits length = in[2] & 0xff;
      const bool sign = type.is_signed && length != 0 && bit(in[0], std::min(start + length - 1, last));
      return from_bits(type.width,
                       [&](unsigned i) { return i < length && start + i <= last ? bit(in[0], start + i) : sign; });
    });
    if (type.is_signed) continue;
    expect_meaning({fmt::format("bfi.b{}", type.width), type.width}, {word, word, amounts(), amounts()},
                   [&](const Sample& in) {
                     const Bits start = in[2] & 0xff;
                     return from_bits(type.width, [&](unsigned i) {
                       return i >= start && i - start < (in[3] & 0xff) ? bit(in[0], i - start) : bit(in[1], i);
                     });
                   });
  }
}

TEST(BitInstructions, BitsAreCountedFoundAndReversed) {
  for (const unsigned width : {32U, 64U}) {
    const std::string bits = fmt::format(".b{}", width);
    const std::vector word{integers(width)};
    expect_meaning({"popc" + bits, 32}, word, [](const Sample& in) { return std::popcount(in[0]); });
    expect_meaning({"clz" + bits, 32}, word, [&](const Sample& in) { return width - std::bit_width(in[0]); });
    expect_meaning({"brev" + bits, width}, word, [&](const Sample& in) {
      return from_bits(width, [&](unsigned i) { return bit(in[0], width - 1 - i); });
    });
    for (const Integer type : {Integer{width, false}, Integer{width, true}}) {
      const auto length = [&](Bits x) -> Bits { return std::bit_width(type.number(x) < 0 ? ~x & ones(width) : x); };
      expect_meaning({"bfind." + type.name(), 32}, word, [&](const Sample& in) { return length(in[0]) - 1; });
      expect_meaning({"bfind.shiftamt." + type.name(), 32}, word,
                     [&](const Sample& in) { return length(in[0]) == 0 ? ones(32) : width - length(in[0]); });
    }
  }
}

Bits permuted(const Sample& in, Bits selectors) {
  return from_bits(32, [&](unsigned i) {
    const Bits selector = selectors >> 4 * (i / 8);
    return bit(in[1] << 32 | in[0], 8 * (selector & 7) + (bit(selector, 3) ? 7 : i % 8));
  });
}

TEST(BitInstructions, PrmtPicksBytesOrTheirSigns) {
  expect_meaning({"prmt.b32", 32}, std::vector(3, integers(32)), [](const Sample& in) { return permuted(in, in[2]); });
  for (const Bits selectors : {0x3210, 0x5410, 0x7632, 0x0123, 0x8880, 0xf7b3, 0x4444}) {
    expect_meaning({"prmt.b32", 32, Operands{selectors}}, {integers(32), integers(32)},
                   [&](const Sample& in) { return permuted(in, selectors); });
  }
}

TEST(BitInstructions, PrmtModesAreTablesOfSelectors) {
  const std::vector<std::pair<std::string, Sample>> modes{
      {"f4e", {0x3210, 0x4321, 0x5432, 0x6543}}, {"b4e", {0x5670, 0x6701, 0x7012, 0x0123}},
      {"rc8", {0x0000, 0x1111, 0x2222, 0x3333}}, {"ecl", {0x3210, 0x3211, 0x3222, 0x3333}},
      {"ecr", {0x0000, 0x1110, 0x2210, 0x3210}}, {"rc16", {0x1010, 0x3232, 0x1010, 0x3232}}};
  for (const auto& mode : modes) {
    expect_meaning({"prmt.b32." + mode.first, 32}, std::vector(3, integers(32)),
                   [&](const Sample& in) { return permuted(in, mode.second[in[2] % 4]); });
  }
}

TEST(BitInstructions, MovPacksAndUnpacksLowPartFirst) {
  for (const unsigned half : {16U, 32U}) {
    const std::string move = fmt::format("mov.b{}", 2 * half);
    const auto swap = [&](Assembly& code, const Operands& in) {
      const Operands parts{code.fresh(half), code.fresh(half)};
      code.add(move, {vector_of(parts), in[0]});
      return code.make(2 * half, move, {vector_of({parts[1], in[1]})});
    };
    expect_meaning({move, 2 * half, swap}, {integers(2 * half), integers(half)},
                   [&](const Sample& in) { return in[1] << half | in[0] >> half; });
  }
}

}  // namespace
}  // namespace kerneq::testing
