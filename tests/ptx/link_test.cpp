#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "fixture.h"

namespace kerneq::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(Link, FindsAnEntryByItsCppName) {
  const std::string text =
      header +
      ".entry _ZN2ns4gemmILi64ELj8EEEvPf() {} .entry _ZN2ns4gemmILi32ELj8EEEvPf() {} .entry _Z9rope_fastPf() {}";
  for (const char* name : {"gemm<64, 8>", "ns::gemm<64,8u>", "_ZN2ns4gemmILi64ELj8EEEvPf"}) {
    EXPECT_EQ(link_text(text, name).name, "ns::gemm<64, 8u>");
  }
  EXPECT_THAT(error_of(text, "gemm"), HasSubstr("check.toml:7: kernel \"gemm\" is ambiguous"));
  EXPECT_THAT(error_of(text, "gemm<4, 8>"), HasSubstr("is not in t.ptx"));
  EXPECT_THAT(error_of(text, "rope_fats"), HasSubstr("did you mean \"rope_fast\"?"));
}

TEST(Link, UnrollsRecursionAndKeepsTheDeepestCall) {
  const Kernel kernel = link_text(entry("ld.global.u32 %r1, [0]; call (%r2), sum, (%r1); st.global.u32 [0], %r2;", R"(
      .func (.param .b32 result) sum(.param .b32 n) {
        .reg .b32 a, b; .reg .pred p; .param .b32 in, out;
        ld.param.b32 a, [n]; mov.b32 b, 0; setp.lt.u32 p, 0, a;
        sub.u32 a, a, 1; st.param.b32 [in], a; @p call (out), sum, (in); @p ld.param.b32 b, [out];
        ld.param.b32 a, [n]; add.u32 a, a, b; st.param.b32 [result], a;
      })"));
  EXPECT_THAT(run(kernel, 10), ElementsAre(55));
  EXPECT_EQ(count(kernel, "call"), 1);
  EXPECT_EQ(count(kernel, ".param"), 0);
}

TEST(Link, EachCallHasItsOwnLocalsAndSharesItsSharedMemory) {
  const Kernel kernel = link_text(entry(
      "call f; call f;", ".func f() { .local .b32 l; .shared .b32 s; st.local.b32 [l], 1; st.shared.b32 [s], 1; }"));
  std::vector<std::string> names;
  for (const Variable& variable : kernel.variables) names.push_back(variable.name);
  EXPECT_THAT(names, ElementsAre("l", "s", "l"));
}

TEST(Link, ACallWithNoBodyNamesRegisters) {
  const Kernel kernel = link_text(entry(R"(.param .b32 a, b; ld.global.f32 %r1, [0];
      st.param.f32 [a], %r1; call (b), f, (a); ld.param.f32 %r2, [b]; st.global.f32 [0], %r2;)",
                                        ".extern .func (.param .b32 r) f(.param .b32 x);"));
  EXPECT_THAT(listing(kernel),
              ElementsAre("ld.global.f32 %r1, []", "call (%r2), f, (%r1)", "st.global.f32 [], %r2", "exit"));
}

TEST(Link, AParameterThatIsReadInPiecesStaysInMemory) {
  const Kernel kernel = link_text(entry(".param .b32 a; st.param.b32 [a], 1; call f, (a);",
                                        ".func f(.param .b32 x) { .reg .b16 h; ld.param.b16 h, [x+2]; }"));
  EXPECT_THAT(listing(kernel), ElementsAre("st.param.b32 [a], 1", "ld.param.b16 h, [a+2]", "exit"));
  EXPECT_EQ(kernel.variables[0].space, Space::local);
}

TEST(Link, RemovesOnlyArithmeticThatNothingNeeds) {
  const Kernel kernel = link_text(entry(R"(mov.u32 %r1, 1; add.u32 %r2, %r1, 1; ld.global.u32 %r3, [0];
      add.cc.u32 %r4, 1, 1; mov.u32 %r5, 5; novel %r5; atom.global.add.u32 %r6, [0], 1; st.global.u32 [0], %r6;)"));
  EXPECT_THAT(listing(kernel),
              ElementsAre("ld.global.u32 %r3, []", "add.cc.u32 %r4, 1, 1", "mov.u32 %r5, 5", "novel %r5",
                          "atom.global.add.u32 %r6, [], 1", "st.global.u32 [], %r6", "exit"));
  EXPECT_TRUE(kernel.code[0].result_is_dead);
  EXPECT_FALSE(kernel.code[4].result_is_dead);
}

TEST(Link, AGuardedWriteLeavesItsRegisterLiveAndItsSlotPrivate) {
  const Kernel kernel = link_text(entry(
      "mov.pred %p1, 1; @%p1 mov.u32 %r1, 1; st.global.u32 [0], %r1; ld.global.u32 %r2, [0]; ld.global.u32 %r3, [0];"));
  const RegisterId guarded = kernel.code[1].operands[0].reg;
  EXPECT_THAT(kernel.live_at(0), ElementsAre(guarded));
  EXPECT_THAT(kernel.live_at(3), ElementsAre());
  EXPECT_EQ(kernel.slots, 2);
  for (const Register& reg : kernel.registers) {
    EXPECT_EQ(reg.slot == kernel.registers[static_cast<std::size_t>(guarded)].slot, reg.name == "%r1");
  }
}

TEST(Link, ALoopIsContiguousWithOneBackEdgeAndItsExitsAfterIt) {
  const Kernel kernel = link_text(entry(R"(bra HEAD;
      OUT: bar.sync 3; ret;
      REST: bar.sync 2; bra HEAD;
      HEAD: bar.sync 1; @%p1 bra HEAD; @%p2 bra OUT; bra REST;)"));
  EXPECT_THAT(listing(kernel),
              ElementsAre("bar.sync 1", "@%p1 bra 4", "@%p2 bra 5", "bar.sync 2", "bra 0", "bar.sync 3", "exit"));
}

TEST(Link, MarksCodeThatCannotExit) {
  const Kernel kernel = link_text(entry("@%p1 ret; L: bra L;"));
  EXPECT_FALSE(kernel.code[0].never_exits);
  EXPECT_TRUE(kernel.code[1].never_exits);
}

TEST(Link, RandomControlFlowKeepsItsMeaning) {
  std::mt19937 random(1);
  for (int round = 0; round < 300; ++round) {
    const unsigned blocks = 2 + random() % 12;
    std::string body = "ld.global.u32 %r0, [0];";
    const auto reg = [&] { return random() % 8; };
    for (unsigned block = 0; block < blocks; ++block) {
      body += fmt::format("L{0}: mul.lo.u32 %r0, %r0, 69069; add.u32 %r0, %r0, 1; setp.lt.u32 %p{0}, %r0, 0x80000000;",
                          block);
      body += fmt::format("{} add.u32 %r{}, %r0, %r{};", random() % 3 == 0 ? "@%p0" : "", 1 + reg(), reg());
      body += fmt::format("add.u32 %r{0}, %r{1}, {0}; st.global.u32 [0], %r{0};", 10 + block, reg());
      if (random() % 3 != 0) body += fmt::format("@%p{} bra L{};", block, random() % blocks);
      if (random() % 3 == 0) body += fmt::format("bra L{};", random() % blocks);
    }
    const Kernel kernel = link_text(entry(body));
    const Function parsed = parse_text(entry(body)).functions[0];
    for (int input = 0; input < 3; ++input) {
      const std::uint64_t seed = random();
      ASSERT_EQ(run(kernel, seed), run(parsed, seed)) << body;
    }
  }
}

TEST(Link, ALongChainNeedsFewSlots) {
  std::string body = "ld.global.u32 %r0, [0];";
  for (int at = 1; at <= 20000; ++at) body += fmt::format("add.u32 %r{}, %r{}, 1;", at, at - 1);
  const Kernel kernel = link_text(entry(body + "st.global.u32 [0], %r20000;"));
  EXPECT_EQ(kernel.slots, 2);
  EXPECT_THAT(run(kernel, 1), ElementsAre(20001));
}

}  // namespace
}  // namespace kerneq::ptx
