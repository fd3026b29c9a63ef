// PTX ISA, "Comparison and Selection Instructions".
#include <gtest/gtest.h>

#include <cmath>

#include "instructions/floats.h"

namespace kerneq::testing {
namespace {

/// Whether it holds if the first operand is less, equal, greater, or not ordered.
struct Relation {
  const char* name;
  std::array<bool, 4> holds;

  bool operator()(long double a, long double b) const { return holds[a < b ? 0 : a == b ? 1 : a > b ? 2 : 3]; }
};

constexpr std::array kOrdered{
    Relation{"eq", {false, true}}, Relation{"ne", {true, false, true}},  Relation{"lt", {true}},
    Relation{"le", {true, true}},  Relation{"gt", {false, false, true}}, Relation{"ge", {false, true, true}}};

void expect_integer_relation(const Relation& relation, Integer type) {
  expect_meaning({fmt::format("setp.{}.{}", relation.name, type.name()), 1}, std::vector(2, integers(type.width)),
                 [&](const Sample& in) { return relation(type.number(in[0]), type.number(in[1])); });
}

TEST(Comparisons, IntegersAreOrderedByTheirSign) {
  for (const Integer type : kIntegers) {
    for (const Relation& relation : kOrdered) expect_integer_relation(relation, type);
  }
  const std::array unsigned_names{"lo", "ls", "hi", "hs"};
  for (std::size_t i = 0; i < unsigned_names.size(); ++i)
    expect_integer_relation({unsigned_names[i], kOrdered[i + 2].holds}, {32, false});
}

TEST(Comparisons, OnlyUnorderedRelationsHoldOfNaN) {
  for (const Format format : kFormats) {
    const auto expect_relation = [&](const Relation& relation, const char* suffix) {
      expect_meaning({fmt::format("setp.{}{}.{}", relation.name, suffix, format.name), 1},
                     std::vector(2, format.domain()),
                     [&](const Sample& in) { return relation(format.number(in[0]), format.number(in[1])); });
    };
    for (Relation relation : kOrdered) {
      expect_relation(relation, "");
      relation.holds[3] = true;
      expect_relation(relation, "u");
    }
    expect_relation({"num", {true, true, true}}, "");
    expect_relation({"nan", {false, false, false, true}}, "");
  }
}

TEST(Comparisons, SetpCombinesBothResultsWithAPredicate) {
  for (const std::string logic : {"and", "or", "xor"}) {
    const auto both = [&](Assembly& code, const Operands& in) {
      const Operands out{code.fresh(1), code.fresh(1)};
      code.add("setp.lt." + logic + ".u32", {out[0].text + "|" + out[1].text, in[0], in[1], "!" + in[2].text});
      return code.word("or.b32", {code.word("selp.b32", {1, 0, out[0]}), code.word("selp.b32", {2, 0, out[1]})});
    };
    expect_meaning({"setp." + logic, 32, both}, {integers(32), integers(32), predicates()}, [&](const Sample& in) {
      const Bits results = in[0] < in[1] ? 1 : 2;
      const Bits other = in[2] == 0 ? 3 : 0;
      return logic == "and" ? results & other : logic == "or" ? results | other : results ^ other;
    });
  }
}

TEST(Comparisons, SetWritesAllOnesOrTheFloatOne) {
  const std::vector floats(2, kF32.domain());
  const auto is_less = [](const Sample& in) { return kF32.number(in[0]) < kF32.number(in[1]); };
  expect_meaning({"set.lt.u32.f32", 32}, floats, [&](const Sample& in) { return is_less(in) ? ones(32) : 0; });
  expect_meaning({"set.lt.f32.f32", 32}, floats, [&](const Sample& in) { return kF32.bits(is_less(in) ? 1 : 0); });
  expect_meaning({"set.lt.f16.f32", 16}, floats, [&](const Sample& in) { return kF16.bits(is_less(in) ? 1 : 0); });
  expect_meaning({"set.ge.s32.u64", 32}, {integers(64), integers(64)},
                 [](const Sample& in) { return in[0] >= in[1] ? ones(32) : 0; });
  Domain pairs = integers(32);
  pairs.stays_concrete = true;
  expect_meaning({"set.lt.u32.f16x2", 32}, {pairs, pairs}, [](const Sample& in) {
    const auto half = [&](int shift) {
      return kF16.number(in[0] >> shift) < kF16.number(in[1] >> shift) ? ones(16) : 0;
    };
    return packed(half(16), half(0));
  });
}

TEST(Comparisons, SelectsTakeTheFirstOperandIfTheTestHolds) {
  for (const unsigned width : {16U, 32U, 64U}) {
    const Domain word = integers(width);
    expect_meaning({fmt::format("selp.b{}", width), width}, {word, word, predicates()},
                   [](const Sample& in) { return in[in[2] != 0 ? 0 : 1]; });
    expect_meaning({fmt::format("slct.b{}.s32", width), width}, {word, word, integers(32)},
                   [](const Sample& in) { return in[in[2] >> 31]; });
    expect_meaning({fmt::format("slct.b{}.f32", width), width}, {word, word, kF32.domain()},
                   [](const Sample& in) { return in[kF32.number(in[2]) >= 0 ? 0 : 1]; });
  }
}

}  // namespace
}  // namespace kerneq::testing
