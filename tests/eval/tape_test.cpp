#include <gtest/gtest.h>

#include <algorithm>

#include "eval/cpu.h"
#include "eval/evaluate.h"
#include "eval/packed.h"
#include "eval/primes.h"
#include "eval/random_program.h"
#include "eval/work.h"

namespace kerneq::eval {
namespace {

/// The program as it was written: a slot for each value, and an inversion for each divisor.
Tape literal_tape(const Program& program) {
  Tape tape = program.draft();
  for (Instruction instruction : std::exchange(tape.instructions, {})) {
    if (instruction.opcode == Opcode::invert) {
      tape.instructions.push_back({Opcode::nonzero, instruction.domain, instruction.result, instruction.a});
      instruction.a = instruction.result;
    }
    tape.instructions.push_back(instruction);
  }
  return tape;
}

void expect_same_as_written(const Path& path) {
  const Budget budget({.threads = 1});
  const Lanes lanes = draw_lanes(5, 32);
  const Instances instances = ragged_instances();
  for (std::uint32_t seed = 0; seed < 2; ++seed) {
    std::vector<std::uint32_t> expected;
    for (std::size_t i = 0; i < instances.count; ++i) {
      const std::span arguments(&instances.arguments[i * kWidth], kWidth);
      const std::vector<std::uint32_t> rows =
          run_on_cpu(literal_tape(RandomProgram(seed, arguments).program), lanes,
                     {1, kWidth, {arguments.begin(), arguments.end()}}, available_paths().front(), budget);
      expected.insert(expected.end(), rows.begin(), rows.end());
    }
    const Tape tape = RandomProgram(seed).program.assemble(budget);
    EXPECT_EQ(run_on_cpu(tape, lanes, instances, path, budget), expected);

    BufferPlan plan;
    plan.add(tape, instances);
    ASSERT_GT(plan.buffers(1000).rows(), 0U);
    const auto evaluator = open_cpu(lanes, plan.buffers(1000), path, budget);
    EXPECT_EQ(evaluator->read(evaluator->run(tape, instances), instances.count * tape.outputs), expected);
  }
}

class EachPath : public testing::TestWithParam<std::string> {};

TEST_P(EachPath, GivesTheBitsOfTheProgramAsWritten) {
  const auto path = std::ranges::find(available_paths(), GetParam(), &Path::name);
  if (path == available_paths().end()) GTEST_SKIP() << "this processor has no " << GetParam();
  expect_same_as_written(*path);
}

INSTANTIATE_TEST_SUITE_P(Cpu, EachPath, testing::Values("portable", "avx2", "avx512"),
                         [](const auto& path) { return path.param; });

/// AVX-512's register, with plain arithmetic for its one intrinsic.
struct EmulatedAvx512 {
  using Words [[gnu::vector_size(64)]] = std::uint32_t;
  using Pairs [[gnu::vector_size(64)]] = std::uint64_t;

  static Pairs odd_words(Words a) { return reinterpret_cast<Pairs>(a) >> 32; }
  static Pairs multiply(Pairs a, Pairs b) { return (a & 0xffffffffU) * (b & 0xffffffffU); }
};

TEST(Tape, SixteenLanesInOneRegisterGiveTheSameBits) {
  expect_same_as_written(path_of<Register<EmulatedAvx512>>("emulated"));
}

TEST(Tape, AChainNeedsOnlyAFewSlots) {
  Program program;
  Value total = program.constant(Domain::values, 0);
  for (int i = 0; i < 10000; ++i) total = program.add(total, program.variable(Domain::values, program.stream(0), i));
  program.output(total);
  EXPECT_EQ(std::move(program).assemble(Budget()).slots, 2U);
}

TEST(Tape, IndependentDivisorsShareAnInversion) {
  Program program;
  for (int i = 0; i < 640; ++i) program.output(program.invert(program.variable(Domain::values, program.stream(0), i)));
  const Tape tape = std::move(program).assemble(Budget());
  EXPECT_EQ(std::ranges::count(tape.instructions, Opcode::invert, &Instruction::opcode), 10);
}

TEST(Evaluator, ComparesAndGroupsTheRowsOfDifferentTapes) {
  const Budget budget;
  const Lanes lanes = draw_lanes(0, kBlock);
  const auto evaluator = open(Backend::cpu, lanes, {}, {}, budget);
  Program shifted;
  shifted.output(shifted.variable(Domain::values, shifted.stream(0, 0), 2));
  EXPECT_EQ(evaluator->run(std::move(shifted).assemble(budget), {2, 1, {0, 5}}), 0U);
  Program fixed;
  const Value seventh = fixed.variable(Domain::values, fixed.stream(0), 7);
  fixed.output(seventh);
  for (const std::uint32_t divisor : {lanes.prime(3), 0U}) {
    fixed.invert(fixed.constant(Domain::values, divisor));
    fixed.output(fixed.guarded(seventh));
  }
  EXPECT_EQ(evaluator->run(std::move(fixed).assemble(budget), {}), 2U);

  const std::vector<Mismatch> found = evaluator->mismatches({{1, 2}, {0, 2}, {1, 3}, {1, 4}}, 1);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::pair(found[0].pair, found[0].agreement), std::pair(1U, Agreement::differ));
  EXPECT_EQ(std::pair(found[1].pair, found[1].agreement), std::pair(3U, Agreement::too_few_lanes));
  EXPECT_EQ(evaluator->group({2, 0, 1, 3}), (std::vector<std::uint32_t>{0, 1, 0, 3}));
}

}  // namespace
}  // namespace kerneq::eval
