// Generates docs/instructions.md from the instruction table. With KERNEQ_UPDATE_DOCS set, the test rewrites the page.

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <set>
#include <sstream>

#include "exec/instructions/library.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

/// Every opcode of PTX ISA 9.0, but for `ret`, which inlining removes.
constexpr std::string_view kIsaOpcodes =
    "abs activemask add addc alloca and applypriority atom bar barrier bfe bfi bfind bmsk bra brev brkpt brx call "
    "clusterlaunchcontrol clz cnot copysign cos cp createpolicy cvt cvta discard div dp2a dp4a elect ex2 exit fence "
    "fma "
    "fns getctarank griddepcontrol isspacep istypep ld ldmatrix ldu lg2 lop3 mad mad24 madc mapa match max mbarrier "
    "membar min mma mov movmatrix mul mul24 multimem nanosleep neg not or pmevent popc prefetch prefetchu prmt rcp red "
    "redux rem rsqrt sad selp set setmaxnreg setp shf shfl shl shr sin slct sqrt st stackrestore stacksave stmatrix "
    "sub "
    "subc suld suq sured sust szext tanh tcgen05 tensormap testp tex tld4 trap txq vabsdiff vabsdiff2 vabsdiff4 vadd "
    "vadd2 vadd4 vavrg2 vavrg4 vmad vmax vmax2 vmax4 vmin vmin2 vmin4 vote vset vset2 vset4 vshl vshr vsub vsub2 vsub4 "
    "wgmma wmma xor";

constexpr std::string_view kPageLayout = R"(# What is modelled

<!-- Generated from the instruction table: KERNEQ_UPDATE_DOCS=1 ctest --test-dir build -R InstructionPage -->

Anything else gives `unknown`, with its source line, and only if some input leads a thread to it. That includes a
modifier that kerneq does not know, and an operand, a directive or a declaration that it cannot read. PTX is an error of the
input only if ptxas refuses it, and the message then quotes ptxas.

## Instructions

| family | opcodes | forms that are not modelled |
| --- | --- | --- |
{}
These opcodes are not modelled at all: {}.

Nor are the special registers that depend on the machine or the moment, such as `%smid`, `%warpid` and `%clock`.
[Asynchronous copies, mbarriers and named barriers](asynchrony.md) must not be under a branch on data.

## What PTX leaves undefined

An instruction that breaks one of these requirements does not pass. An address in another state space is `out-of-bounds`,
a warp that is split between barriers or matrix instructions is a `deadlock`, and the rest is `unknown`. Kernel parameters
count as global memory.

| opcodes | with one of | requirement |
| --- | --- | --- |
{}
These are `unknown` too, with the reason:

- Whole warps meet at different `__syncthreads()`. Named barriers with a count of threads allow that, and so does
  `barrier.sync` without `.aligned`.
- A thread is not in its own member mask, or a `bar.red` meets another kind of barrier.
- An integer is divided by zero, and the result is used.
- The address or the stride of a `wmma` differs in its warp, or a product takes a fragment straight from a load with
  another layout or shape.
- An [asynchronous operation](asynchrony.md#what-ptx-leaves-undefined) is misused.

Up to `sm_75`, all 32 threads must give `ldmatrix` a valid address.

## The maths library

The whole of libdevice has a meaning. These functions stand for themselves, on `float` and `double`, with their fast forms: {}.
`jn` and `yn` go up to the order 32.

The others are the few instructions or calls that they abbreviate: those on integers and bits, such as `umulhi`, the conversions, such as
`llrint`, arithmetic with a named rounding, such as `fadd_rz`, and `frexp`, `nextafter`, `norm3d` and their like. Where PTX only declares them,
they flush subnormal floats, as Triton's do by default.
)";

template <class Names>
std::string in_backticks(const Names& names) {
  return fmt::format("`{}`", fmt::join(names, "` `"));
}

template <class Word>
std::vector<std::string_view> names_of(const std::vector<Word>& words) {
  std::vector<std::string_view> names(words.size());
  std::ranges::transform(words, names.begin(), [](Word word) { return name_of(word); });
  return names;
}

std::string requirement_table() {
  constexpr std::array kTeams{"Every thread of the warp that has not exited", "The whole warp", "The whole warpgroup"};
  std::string rows;
  for (const auto& [opcodes, modifiers, needs] : requirement_rows()) {
    std::vector<std::string> rules;
    if (needs.spaces != Spaces::all()) rules.push_back(fmt::format("The address is in {}.", needs.spaces.name()));
    if (needs.team) rules.push_back(fmt::format("{} executes it.", kTeams.at(static_cast<std::size_t>(*needs.team))));
    if (needs.has_uniform_guard) rules.emplace_back("The guard is the same throughout a warp.");
    if (needs.uniform_operand)
      rules.push_back(fmt::format("Operand {} is the same throughout a warp.", *needs.uniform_operand + 1));
    rows += fmt::format("| {} | {} | {} |\n", in_backticks(names_of(opcodes)),
                        modifiers.empty() ? "" : in_backticks(names_of(modifiers)), fmt::join(rules, " "));
  }
  return rows;
}

std::string instruction_page() {
  std::istringstream words{std::string(kIsaOpcodes)};
  std::set<std::string> missing{std::istream_iterator<std::string>(words), {}};
  std::string rows;
  for (const Family& family : families()) {
    std::set<std::string_view> names;
    for (const auto& [opcode, decode] : family.decoders) {
      names.insert(name_of(opcode));
      missing.erase(std::string(name_of(opcode)));
    }
    rows += fmt::format("| {} | {} | {} |\n", family.title, in_backticks(names), family.left_out);
  }
  std::set<std::string_view> functions;
  for (const LibraryFunction& function : library_functions()) functions.insert(function.name);
  return fmt::format(kPageLayout, rows, in_backticks(missing), requirement_table(), in_backticks(functions));
}

TEST(InstructionPage, SaysWhatTheTableDoes) {
  const std::string path = KERNEQ_SOURCE_DIR "/docs/instructions.md";
  if (std::getenv("KERNEQ_UPDATE_DOCS") != nullptr) std::ofstream(path) << instruction_page();
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  EXPECT_EQ(stored.str(), instruction_page());
}

}  // namespace
}  // namespace kerneq::exec
