// PTX ISA: "shfl.sync", "vote.sync", "match.sync", "redux.sync", "bar.red", "atom" and "red".
#include <gtest/gtest.h>

#include <algorithm>
#include <span>

#include "generated/random.h"
#include "instructions/samples.h"

namespace kerneq::testing {
namespace {

using Warp = std::span<const Sample, 32>;
using WarpMeaning = std::function<Bits(Warp, int lane)>;

constexpr int kWarps = 24;

void expect_in_warps(const Snippet& snippet, const std::vector<Domain>& operands,
                     const std::function<Sample(int warp, int lane)>& draw, const WarpMeaning& meaning) {
  std::vector<Sample> samples(std::size_t{32} * kWarps);
  std::vector<Result> results(samples.size());
  for (int i = 0; i < 32 * kWarps; ++i) samples[i] = draw(i / 32, i % 32);
  for (int i = 0; i < 32 * kWarps; ++i) results[i] = meaning(Warp(&samples[i - i % 32], 32), i % 32);
  expect_results(snippet, operands, samples, results);
}

/// The lane that `lane` reads, if that is in range.
std::optional<int> shuffle_source(const std::string& mode, int lane, const Sample& in) {
  const auto b = static_cast<int>(in[1] & 31);
  const auto segment = static_cast<int>(in[2] >> 8 & 31);
  const int bound = (lane & segment) | (static_cast<int>(in[2] & 31) & ~segment);
  const int source = mode == "up"     ? lane - b
                     : mode == "down" ? lane + b
                     : mode == "bfly" ? lane ^ b
                                      : (lane & segment) | (b & ~segment);
  return (mode == "up" ? source >= bound : source <= bound) ? std::optional(source) : std::nullopt;
}

TEST(WarpInstructions, ShufflesStayInTheirSegmentAtEveryWidth) {
  Random random(2);
  for (const std::string mode : {"up", "down", "bfly", "idx"}) {
    const auto shuffle = [&](Assembly& code, const Operands& in) {
      const Operands out{code.fresh(32), code.fresh(1)};
      code.add("shfl.sync." + mode + ".b32", {out[0].text + "|" + out[1].text, in[0], in[1], in[2], -1});
      return code.wide("mov.b64", {vector_of({out[0], code.word("selp.b32", {1, 0, out[1]})})});
    };
    const auto draw = [&](int warp, int) {
      const Bits width = Bits{1} << warp % 6;
      const Bits clamp = warp >= 18 ? random.bits() % 32 : mode == "up" ? 0 : 31;
      return Sample{random.bits() >> 32, random.bits() % (warp < 12 ? width : 70), (32 - width) << 8 | clamp};
    };
    expect_in_warps({"shfl." + mode, 64, shuffle}, std::vector(3, integers(32)), draw, [&](Warp warp, int lane) {
      const std::optional<int> source = shuffle_source(mode, lane, warp[lane]);
      return Bits{source.has_value()} << 32 | warp[source.value_or(lane)][0];
    });
  }
}

/// The lanes in `lane`'s mask, which is its second operand, whose first operand is `value`.
Bits members_with(Warp warp, int lane, Bits value) {
  Bits lanes = 0;
  for (int i = 0; i < 32; ++i) lanes |= Bits{warp[i][0] == value} << i;
  return lanes & warp[lane][1];
}

/// The whole warp, its two halves, or its odd and its even lanes.
Bits member_mask(int warp, int lane) {
  return std::array<Bits, 3>{ones(32), ones(16) << (lane & 16), Bits{0x55555555} << lane % 2}[warp % 3];
}

TEST(WarpInstructions, VotesAndMatchesCountOnlyTheMembers) {
  Random random(3);
  const auto draw = [&](int warp, int lane) {
    return Sample{static_cast<Bits>(warp % 2) ^ Bits{warp >= 6 && random.one_in(warp)}, member_mask(warp, lane)};
  };
  const std::vector vote{predicates(), integers(32)};
  const auto agree = [](Warp warp, int lane) { return members_with(warp, lane, warp[lane][0]) == warp[lane][1]; };
  expect_in_warps({"vote.sync.ballot.b32", 32}, vote, draw,
                  [](Warp warp, int lane) { return members_with(warp, lane, 1); });
  expect_in_warps({"vote.sync.any.pred", 1}, vote, draw,
                  [](Warp warp, int lane) { return members_with(warp, lane, 1) != 0; });
  expect_in_warps({"vote.sync.all.pred", 1}, vote, draw,
                  [](Warp warp, int lane) { return members_with(warp, lane, 0) == 0; });
  expect_in_warps({"vote.sync.uni.pred", 1}, vote, draw, agree);
  for (const unsigned width : {32U, 64U}) {
    const std::vector match{integers(width), integers(32)};
    const auto in_top_bit = [&](int warp, int lane) {
      return Sample{draw(warp, lane)[0] << (width - 1), member_mask(warp, lane)};
    };
    expect_in_warps({fmt::format("match.any.sync.b{}", width), 32}, match, in_top_bit,
                    [](Warp warp, int lane) { return members_with(warp, lane, warp[lane][0]); });
    expect_in_warps({fmt::format("match.all.sync.b{}", width), 32}, match, in_top_bit,
                    [&](Warp warp, int lane) { return agree(warp, lane) ? warp[lane][1] : 0; });
  }
}

TEST(WarpInstructions, ABarrierCountsPredicates) {
  Random random(4);
  const auto count = [](Assembly& code, const Operands& in) { return code.word("bar.red.popc.u32", {0, in[0]}); };
  expect_in_warps(
      {"bar.red.popc", 32, count}, {predicates()},
      [&](int warp, int) {
        return Sample{random.one_in(warp + 1), ones(32)};
      },
      [](Warp warp, int lane) { return std::popcount(members_with(warp, lane, 1)); });
}

struct Operation {
  std::string name;
  unsigned width;
  std::function<Bits(Bits, Bits)> apply;
};

std::vector<Operation> commuting_operations(unsigned width) {
  const auto spelled = [&](const char* name) { return name + std::to_string(width); };
  std::vector<Operation> operations{{spelled("add.u"), width, std::plus()},
                                    {spelled("and.b"), width, std::bit_and()},
                                    {spelled("or.b"), width, std::bit_or()},
                                    {spelled("xor.b"), width, std::bit_xor()}};
  for (const Integer type : {Integer{width, false}, Integer{width, true}}) {
    operations.push_back(
        {"min." + type.name(), width, [=](Bits a, Bits b) { return std::min(type.number(a), type.number(b)); }});
    operations.push_back(
        {"max." + type.name(), width, [=](Bits a, Bits b) { return std::max(type.number(a), type.number(b)); }});
  }
  return operations;
}

Bits folded(const Operation& operation, Warp warp, Bits members) {
  Result total;
  for (int i = 0; i < 32; ++i) {
    if ((members >> i & 1U) != 0) total = total ? operation.apply(*total, warp[i][0]) : warp[i][0];
  }
  return total.value_or(0);
}

TEST(WarpInstructions, ReduxFoldsTheMembers) {
  Random random(5);
  for (const Operation& operation : commuting_operations(32)) {
    expect_in_warps(
        {"redux.sync." + operation.name, 32}, {integers(32), integers(32)},
        [&](int warp, int lane) {
          return Sample{(random.bits() >> 32 | warp) & ~0x700U, member_mask(warp, lane)};
        },
        [&](Warp warp, int lane) { return folded(operation, warp, warp[lane][1]); });
  }
}

/// Each thread has a cell to itself, which starts as the first operand.
void expect_atomic(const std::string& name, unsigned width, std::size_t count, const Meaning& stored) {
  for (const bool wants_old : {false, true}) {
    const auto update = [&](Assembly& code, Operands in) {
      const Operand cell = code.element("cells", code.global_thread(), 8);
      code.add(fmt::format("st.global.b{}", width), {cell, in[0]});
      in[0] = cell;
      const Operand old = code.make(width, "atom.global." + name, in);
      return wants_old ? old : code.make(width, fmt::format("ld.global.b{}", width), {cell});
    };
    expect_meaning({"atom." + name, width, update}, std::vector(count, integers(width)),
                   [&](const Sample& in) { return wants_old ? in[0] : stored(in); });
  }
}

TEST(Atomics, ReturnTheOldValueAndStoreTheNew) {
  for (const unsigned width : {32U, 64U}) {
    for (const Operation& operation : commuting_operations(width)) {
      expect_atomic(operation.name, width, 2, [&](const Sample& in) { return operation.apply(in[0], in[1]); });
    }
    expect_atomic(fmt::format("exch.b{}", width), width, 2, [](const Sample& in) { return in[1]; });
    expect_atomic(fmt::format("cas.b{}", width), width, 3,
                  [](const Sample& in) { return in[0] == in[1] ? in[2] : in[0]; });
  }
  expect_atomic("inc.u32", 32, 2, [](const Sample& in) { return in[0] >= in[1] ? 0 : in[0] + 1; });
  expect_atomic("dec.u32", 32, 2, [](const Sample& in) { return in[0] == 0 || in[0] > in[1] ? in[1] : in[0] - 1; });
}

TEST(Atomics, ThoseThatCommuteFoldAWarpsValues) {
  Random random(6);
  for (const unsigned width : {32U, 64U}) {
    for (const Operation& operation : commuting_operations(width)) {
      const auto fold = [&](Assembly& code, const Operands& in) {
        code.declare(fmt::format(".shared .align 8 .b{} total", width));
        const Operand is_first = code.test("eq.u32", code.special("tid.x"), 0);
        code.when(is_first, [&] { code.add(fmt::format("st.shared.b{}", width), {"[total]", in[0]}); });
        code.add("bar.sync", {0});
        code.add(fmt::format("@!{} red.shared.{}", is_first.text, operation.name), {"[total]", in[0]});
        code.add("bar.sync", {0});
        return code.make(width, fmt::format("ld.shared.b{}", width), {"[total]"});
      };
      expect_in_warps(
          {"red." + operation.name, width, fold}, {integers(width)},
          [&](int warp, int) { return Sample{(random.bits() | warp) & ones(width) & ~Bits{0x700}}; },
          [&](Warp warp, int) { return folded(operation, warp, ones(32)); });
    }
  }
}

}  // namespace
}  // namespace kerneq::testing
