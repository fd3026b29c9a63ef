#include <gmock/gmock.h>

#include <bit>

#include "base/types.h"
#include "fixture.h"
#include "ptx/idioms/magic.h"

namespace kerneq::ptx {
namespace {

using testing::ElementsAre;

/// Leaves the two factors of expf(%r0) in %r9 and %r10.
const std::string expf_steps = R"(ld.global.f32 %r0, [0];
    mov.b32 %r1, 0f3BBB989D; fma.rn.ftz.f32 %r2, %r0, %r1, 0f3F000000; cvt.ftz.sat.f32.f32 %r3, %r2;
    fma.rm.ftz.f32 %r4, %r3, 0f437C0000, 0f4B400001; add.f32 %r5, %r4, 0fCB40007F; neg.f32 %r6, %r5;
    fma.rn.f32 %r7, %r0, 0f3FB8AA3B, %r6; fma.rn.f32 %r8, %r0, 0f32A57060, %r7;
    shl.b32 %r9, %r4, 23; ex2.approx.ftz.f32 %r10, %r8;)";
const std::string expf_end = "mul.f32 %r11, %r10, %r9; st.global.f32 [0], %r11;";

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

int expf_calls(const std::string& body) { return count(link_text(entry(body)), "__nv_expf"); }

TEST(Expf, BecomesACall) {
  EXPECT_THAT(listing(link_text(entry(expf_steps + expf_end))),
              ElementsAre("ld.global.f32 %r0, []", "call (%r11), __nv_expf, (%r0)", "st.global.f32 [], %r11", "exit"));
}

TEST(Expf, IsFoundFusedAndWithItsArgumentNegated) {
  const std::string steps = replaced(replaced(expf_steps, "0f32", "0fB2"), "0f3BB", "0fBBB");
  const Kernel kernel =
      link_text(entry(replaced(steps, "0f3FB", "0fBFB") + "fma.rn.f32 %r11, %r9, %r10, %r0; st.global.f32 [0], %r11;"));
  EXPECT_THAT(listing(kernel),
              ElementsAre("ld.global.f32 %r0, []", "neg.f32 expf, %r0", "call (expf), __nv_expf, (expf)",
                          "add.f32 %r11, expf, %r0", "st.global.f32 [], %r11", "exit"));
  EXPECT_EQ(expf_calls(steps + expf_end), 0);
}

TEST(Expf, LeavesAFactorThatIsAlsoUsedAlone) {
  const Kernel kernel = link_text(entry(expf_steps + expf_end + "st.global.f32 [0], %r10;"));
  EXPECT_EQ(count(kernel, "__nv_expf"), 1);
  EXPECT_EQ(count(kernel, "ex2"), 1);
}

TEST(Expf, IsNotSeenInALookalike) {
  const std::pair<std::string, std::string> changes[] = {{"0f3FB8AA3B", "0f3FB8AA3C"},
                                                         {"fma.rm", "fma.rn"},
                                                         {", 23", ", 22"},
                                                         {".sat", ""},
                                                         {"%r8, %r0", "%r8, %r20"},
                                                         {"neg.f32", "@%p1 neg.f32"},
                                                         {"shl", "@%p1 bra L; mov.b32 %r4, 0; L: shl"}};
  for (const auto& [from, to] : changes) EXPECT_EQ(expf_calls(replaced(expf_steps, from, to) + expf_end), 0) << to;
}

TEST(Expf, NeedsItsArgumentUnchangedOnEveryPath) {
  EXPECT_EQ(expf_calls(expf_steps + "L:" + expf_end + "@%p1 bra L; mov.b32 %r0, 0;"), 1);
  EXPECT_EQ(expf_calls(expf_steps + "L:" + expf_end + "mov.b32 %r0, 0; @%p1 bra L;"), 0);
  EXPECT_EQ(expf_calls(expf_steps + "mov.b32 %r0, 0;" + expf_end), 0);
  EXPECT_EQ(expf_calls("@%p1 bra L;" + expf_steps + "L:" + expf_end), 0);
}

TEST(JoinedBounds, AreTakenApartOnlyAtAPowerOfTwo) {
  const std::string joined =
      "ld.global.v2.b32 {%r1, %r2}, [0]; or.b32 %r3, %r1, %r2; and.b32 %r4, %r3, -64; setp.ne.s32 %p1, %r4, 0;"
      "@%p1 st.global.b32 [0], 1;";
  const auto with = [&](const std::string& from, const std::string& to) {
    return link_text(entry(replaced(joined, from, to)));
  };
  EXPECT_THAT(listing(with("ne", "ne")),
              ::testing::IsSupersetOf(
                  {"setp.ge.u32 bound, %r1, 64", "setp.ge.u32 bound, %r2, 64", "or.pred %p1, bound, bound"}));
  EXPECT_THAT(listing(with("ne", "eq")),
              ::testing::IsSupersetOf(
                  {"setp.lt.u32 bound, %r1, 64", "setp.lt.u32 bound, %r2, 64", "and.pred %p1, bound, bound"}));
  const std::pair<std::string, std::string> changes[] = {{"-64", "-48"},
                                                         {"-64", "64"},
                                                         {"%r4, 0", "%r4, 64"},
                                                         {"setp.ne", "setp.gt"},
                                                         {"and.b32", "mov.b32 %r1, 0; and.b32"}};
  for (const auto& [from, to] : changes) EXPECT_EQ(count(with(from, to), "or.b32"), 1) << to;
}

TEST(Magic, AgreesWithBruteForceOnEveryEightBitDividend) {
  int found = 0;
  for (int shift = 0; shift <= 16; ++shift) {
    for (int multiplier = 1; multiplier < 512; ++multiplier) {
      if (const auto divisor = unsigned_divisor(multiplier, shift, 255)) {
        for (int x = 0; x < 256; ++x) ASSERT_EQ(x * multiplier >> shift, x / *divisor);
        ++found;
      }
      if (const auto divisor = signed_divisor(multiplier, shift, 127, 128)) {
        for (int x = -128; x < 128; ++x) ASSERT_EQ((x * multiplier >> shift) + (x < 0), x / static_cast<int>(*divisor));
        ++found;
      }
    }
  }
  EXPECT_GT(found, 500);
}

/// In a sequence, N is the width, M the magic number and S a shift. It leaves its result in q.
const std::string sequences[] = {
    "mul.hi.uN t, x, M; shr.uN q, t, S;",
    "shr.uN u, x, 1; mul.hi.uN t, u, M; shr.uN q, t, S;",
    "mul.hi.uN t, x, M; sub.sN u, x, t; shr.uN u, u, 1; add.sN u, u, t; shr.uN q, u, S;",
    "mul.hi.uN t, x, M; add.sN u, x, t; shr.uN q, u, S;",
    "mul.hi.sN t, x, M; shr.uN u, t, N - 1; shr.sN t, t, S; add.sN q, t, u;",
    "mul.hi.sN t, x, M; add.sN t, t, x; shr.uN u, t, N - 1; shr.sN t, t, S; add.sN q, t, u;",
    "mul.hi.sN t, x, M; sub.sN t, t, x; shr.uN u, t, N - 1; shr.sN t, t, S; add.sN q, u, t;",
    "mul.hi.sN t, x, M; shr.uN u, t, N - 1; shr.uN t, t, S; add.sN t, t, u; mul.lo.sN q, t, 12;",
    "mul.hi.sN t, x, M; shr.sN q, t, S;",
    "mul.hi.uN t, x, M; mov.uN x, 1; shr.uN q, t, S;"};

std::string dividing(const std::string& sequence, unsigned bits, std::uint64_t magic, unsigned shift) {
  const std::string text = ".reg .bN x, t, u, q; ld.global.uN x, [0];" + sequence + "st.global.uN [0], q;";
  return entry(
      replaced(replaced(replaced(text, "N", std::to_string(bits)), "M", std::to_string(magic & low_mask(bits))), "S",
               std::to_string(shift)));
}

/// Around the multiples of the divisor that are nearest to the ends of the signed and the unsigned range.
std::vector<std::uint64_t> boundary_values(unsigned bits, std::uint64_t divisor) {
  std::vector<std::uint64_t> values;
  for (const std::uint64_t end : {divisor, low_mask(bits - 1), low_mask(bits)}) {
    const std::uint64_t multiple = end - end % divisor;
    for (const std::uint64_t value : {end, end + 1, multiple, multiple - 1, multiple - 2})
      values.insert(values.end(), {value, 0 - value});
  }
  return values;
}

TEST(Division, RightAndNearlyRightMagicNumbersKeepTheirResults) {
  std::vector<int> rewritten(std::size(sequences));
  for (const unsigned bits : {16, 32, 64}) {
    for (const std::uint64_t divisor : {3, 7, 12}) {
      for (unsigned shift = 0; shift <= std::bit_width(divisor); ++shift) {
        const auto below = static_cast<std::uint64_t>((Wide{1} << (bits + shift)) / divisor);
        for (const std::uint64_t magic : {below, below + 1, below + 2, 0 - below - 1, 2 * below + 1, 2 * below + 2}) {
          for (std::size_t form = 0; form < std::size(sequences); ++form) {
            const std::string text = dividing(sequences[form], bits, magic, shift);
            const Kernel kernel = link_text(text);
            if (count(kernel, "div.") == 0) continue;
            rewritten[form] += count(kernel, "mul.hi") == 0 ? 1 : 0;
            const Function parsed = parse_text(text).functions[0];
            for (const std::uint64_t x : boundary_values(bits, divisor))
              ASSERT_EQ(run(kernel, x), run(parsed, x)) << text << x;
          }
        }
      }
    }
  }
  for (const std::size_t form : {0, 1, 2, 4, 5, 6, 7}) EXPECT_GT(rewritten[form], 0) << sequences[form];
}

TEST(Division, AWideProductBecomesANarrowDivision) {
  const Kernel kernel =
      link_text(entry("ld.global.u32 %r1, [0]; mul.wide.u32 %d1, %r1, -1431655765; shr.u64 %d2, %d1, 41; cvt.u32.u64 "
                      "%r2, %d2; st.global.u32 [0], %r2;"));
  EXPECT_THAT(listing(kernel),
              ElementsAre("ld.global.u32 %r1, []", "div.u32 %r2, %r1, 768", "st.global.u32 [], %r2", "exit"));
}

TEST(Division, UsesTheKnownRangeOfItsDividend) {
  const std::string rest = "mul.hi.u32 %r2, %r1, -1840700269; shr.u32 %r3, %r2, 2; st.global.u32 [0], %r3;";
  EXPECT_EQ(count(link_text(entry("mov.u32 %r1, %ctaid.x;" + rest)), "div.u32 %r3, %r1, 7"), 1);
  EXPECT_EQ(count(link_text(entry("ld.global.u32 %r1, [0];" + rest)), "div"), 0);
}

}  // namespace
}  // namespace kerneq::ptx
