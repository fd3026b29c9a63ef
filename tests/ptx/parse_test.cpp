#include <gmock/gmock.h>

#include "fixture.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsSupersetOf;

std::string grammar() { return read_file(KERNEQ_SOURCE_DIR "/tests/ptx/data/grammar.ptx"); }

Variable variable(const Kernel& kernel, const std::string& name) {
  for (const Variable& candidate : kernel.variables) {
    if (candidate.name == name) return candidate;
  }
  throw std::out_of_range(name);
}

TEST(Words, EachHasOneNameThatGivesItBack) {
  for (unsigned i = 0; Opcode(i) != Opcode::unknown; ++i) EXPECT_EQ(opcode_named(name_of(Opcode(i))), Opcode(i));
  for (unsigned i = 0; Modifier(i) != Modifier::shape; ++i) {
    const Instruction made = make_instruction("ld." + std::string(name_of(Modifier(i))), {}, 0);
    EXPECT_THAT(made.modifiers, ElementsAre(Modifier(i))) << made.spelling;
  }
}

TEST(Words, AreSortedIntoModifiersTypesAndAShape) {
  using enum Modifier;
  const Instruction product = make_instruction("mma.sync.m16n8k8.row.col.f32.tf32.s4.f16x2", {}, 0);
  EXPECT_EQ(product.opcode, Opcode::mma);
  EXPECT_THAT(product.modifiers, ElementsAre(Modifier::sync, shape, row, col));
  EXPECT_THAT(product.types, ElementsAre(float_type(Type::f32), kTf32, integer_type(true, 4),
                                         OperandType{OperandType::Class::floating, 16, 2, Type::f16}));
  EXPECT_EQ(product.shape, (MatrixShape{16, 8, 8}));

  const Instruction access = make_instruction("ld.shared::cta.L2::128B.L2::cache_hint.v4.b32", {}, 0);
  EXPECT_THAT(access.modifiers, ElementsAre(shared_cta, L2_policy, L2_cache_hint, v4));
  EXPECT_EQ(access.space(), Space::shared);
  EXPECT_EQ(access.vector_size(), 4U);
}

TEST(Words, ThatAreUnknownAreKeptAndSpelt) {
  const Kernel kernel = link_text(entry("frob.e9m9x2.m8n.m8n8k.b32 %r0;"), "k");
  EXPECT_EQ(kernel.code[0].opcode, Opcode::unknown);
  EXPECT_THAT(kernel.code[0].modifiers, ElementsAre(Modifier::unknown, Modifier::unknown, Modifier::unknown));
  EXPECT_EQ(kernel.code[0].spelling, "frob.e9m9x2.m8n.m8n8k.b32");
}

TEST(Words, NameSpecialRegistersWithTheirAxes) {
  EXPECT_EQ(special_operand("%nctaid.z").special, Special::nctaid);
  EXPECT_EQ(special_operand("%nctaid.z").value, 2);
  EXPECT_EQ(special_operand("%dynamic_smem_size").special, Special::dynamic_smem_size);
  EXPECT_EQ(special_operand("%lanemask_ge").value, kGreater | kEqual);
  for (const char* name : {"%tid", "%tid.w", "%laneid.x", "%lanemask_ne", "%clock"})
    EXPECT_EQ(special_operand(name).special, Special::unknown) << name;
}

TEST(Parse, ReadsEveryKindOfOperand) {
  const Kernel kernel = link_text(grammar(), "corners");
  EXPECT_THAT(listing(kernel),
              IsSupersetOf({"mov.u32 %r3999999999, %tid.x", "setp.lt.and.u32 p|q, r13, 16, !p",
                            "ld.global.L1::no_allocate.L2::128B.v4.f32 {v[0], v[1], v[2], v[3]}, [%rd0+16]",
                            "st.global.v2.f32 [%rd0+-8], {v[3], v[0]}", "ld.const.f32 v[0], [weights+4]",
                            "mov.u64 %rd2, places+8", "vadd.u32.u32.u32.b0.h1 %r6, %r6, r13",
                            "shfl.sync.bfly.b32 %r6|_, %r6, 1, 31, 4294967295", "call (%r7), %rd2, (%r7, 3)",
                            "call (), stop, ()"}));
  EXPECT_EQ(count(kernel, "[%rd1, {r13, %r6}]"), 1);
  EXPECT_EQ(kernel.required_block, (Dim3{32, 2, 1}));
  EXPECT_EQ(kernel.cluster, (Dim3{2, 1, 1}));
  EXPECT_EQ(variable(kernel, "out").alignment, 8);
  EXPECT_EQ(variable(kernel, "map").space, Space::parameter);
}

TEST(Parse, LaysOutInitialisers) {
  const Kernel kernel = link_text(grammar(), "corners");
  EXPECT_THAT(variable(kernel, "table").initial, ElementsAre(1, 0, 0xFE, 0xFF, 0, 0, 3, 0, 4, 0, 5, 0));
  EXPECT_EQ(variable(kernel, "table").bytes, 12);
  EXPECT_THAT(variable(kernel, "weights").initial, ElementsAre(0, 0, 0, 0x3F, 0, 0, 0, 0x40, 0, 0, 0x80, 0xBF));
  EXPECT_THAT(variable(kernel, "both").initial, ElementsAre(16, 0, 0, 0, 3, 0, 0, 0));
  const auto places = variable(kernel, "places").pointers;
  ASSERT_EQ(places.size(), 3);
  EXPECT_EQ(kernel.variables[static_cast<std::size_t>(*places[0].target)].name, "table");
  EXPECT_TRUE(places[0].generic && places[0].offset == 2 && !places[1].generic && !places[2].target);
  EXPECT_EQ(variable(kernel, "packed").initial[0], 0x12);
  EXPECT_EQ(variable(kernel, "packed").pointers.at(0).at, 1);
  EXPECT_TRUE(variable(kernel, "dynamic").is_extern);
}

TEST(Parse, EvaluatesConstantExpressions) {
  const std::pair<std::string, std::int64_t> cases[] = {{"1 + 2 * 3", 7},        {"010 + 0x10 + 0b10", 26},
                                                        {"-7 / 2", -3},          {"7 %4", 3},
                                                        {"-8 >> 1", -4},         {"(.u64)-8 >> 61", 7},
                                                        {"-1 < 0", 1},           {"-1 < 0U", 0},
                                                        {"0 ? 1 : 2 | 4", 6},    {"~0", -1},
                                                        {".5 + 1e-1 > 0.55", 1}, {"-0f3F800000", 0xBF800000},
                                                        {"0x1E+1", 31},          {"1.0", 0x3FF0000000000000}};
  for (const auto& [text, value] : cases) {
    EXPECT_EQ(link_text(entry("st.global.b64 [0], " + text + ";")).code[0].operands[1].value, value) << text;
  }
}

TEST(Parse, InnerScopesShadowRegistersAndLabels) {
  const Kernel kernel = link_text(entry(R"(mov.u32 %r1, 1;
      { .reg .b32 %r1; mov.u32 %r1, 2; bra L; st.global.u32 [0], 9; L: st.global.u32 [0], %r1; }
      { bra L; } st.global.u32 [0], 9; L: st.global.u32 [0], %r1;)"));
  EXPECT_THAT(run(kernel, 0), ElementsAre(2, 1));
}

TEST(Parse, IgnoresAByteOrderMarkAndCarriageReturns) {
  std::string windows = "\xEF\xBB\xBF";
  for (const char c : grammar()) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(listing(link_text(windows, "corners")), listing(link_text(grammar(), "corners")));
}

TEST(Parse, NamesTheLineAndCauseOfAnError) {
  const std::pair<std::string, std::string> cases[] = {
      {"mov.u32 %x, 1;", "\"%x\" is not declared"},
      {"mov.pred %p99, 1;", "\"%p99\" is not declared"},
      {"{ L: } bra L;", "\"L\" is not declared"},
      {"L: L:", "the label \"L\" is defined twice"},
      {"mov.u32 %r1, 1", "expected \";\""},
      {"@%r1 ret;", "the guard \"%r1\" is not a predicate"},
      {"mov.u32 %r1, 1/0;", "a constant is divided by zero"},
      {"mov.u32 %r1, 0f123;", "the number \"0f123\" is malformed"},
      {"/*", "this comment is never closed"},
      {".shared .b8 a[1<<30][1<<30];", "a variable has at most"},
      {".const .b8 a[1] = {1, 2};", "too many initial values"},
      {std::string(300, '{'), "scopes are nested more than"},
      {"mov.u32 %r1, " + std::string(9999, '('), "the expression is nested"}};
  for (const auto& [body, cause] : cases) EXPECT_THAT(error_of(entry(body)), HasSubstr("t.ptx:5: " + cause));
  EXPECT_THAT(error_of(""), HasSubstr("t.ptx:1: expected the .version"));
  EXPECT_THAT(error_of(entry("call f, (1);", ".func f();")), HasSubstr("t.ptx:5: \"f\" has 0 parameters"));
}

TEST(Parse, LeavesShortAddressesUndecided) { EXPECT_THROW(parse_text(".version 6.0\n.address_size 32\n"), Undecided); }

TEST(Parse, PrefersTheUsersOwnLine) {
  const Kernel kernel = link_text(entry(R"(bar.sync 0;
      .loc 1 20 1
      .loc 1 10 1, function_name L, inlined_at 1 20 1
      .loc 2 500 1, function_name L, inlined_at 1 10 1
      bar.sync 1;
      .loc 1 21 1
      call f;)",
                                        ".func f() { .loc 2 7 1 bar.sync 2; }") +
                                  ".file 1 \"a.cu\"\n.file 2 \"/usr/local/cuda/include/mma.h\"");
  std::vector<std::string> lines;
  for (const Instruction& instruction : kernel.code) lines.push_back(kernel.locations[instruction.location].str());
  EXPECT_THAT(lines, ElementsAre("t.ptx:5", "a.cu:10", "a.cu:21", "a.cu:21"));
}

}  // namespace
}  // namespace kerneq::ptx
