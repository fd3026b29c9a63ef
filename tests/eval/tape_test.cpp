#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "device.h"
#include "eval/backend.h"
#include "eval/cpu.h"
#include "eval/evaluate.h"
#include "eval/packed.h"
#include "eval/primes.h"

namespace kerneq::eval {
namespace {

Value identity(std::uint32_t number) { return Value{number}; }

/// Has every opcode in both domains, and some divisors that are zero.
Program random_program(std::uint32_t seed) {
  std::mt19937 random(seed);
  Program program;
  std::array<std::vector<Value>, 2> pools{
      {{program.argument(0), program.constant(Domain::values, 0)}, {program.variable(Domain::exponents, 0, -5)}}};
  for (int i = 0; i < 3000; ++i) {
    const std::size_t side = random() % 2;
    const auto domain = static_cast<Domain>(side);
    const auto any = [&](std::size_t from) { return pools[from][random() % pools[from].size()]; };
    const Value a = any(side);
    const Value b = any(side);
    std::vector<std::uint32_t> factors(2 * (random() % 20));
    for (std::uint32_t& factor : factors) factor = static_cast<std::uint32_t>(any(side));
    const Value made = [&] {
      switch (random() % 9) {
        case 0: return program.variable(domain, i % 4, static_cast<std::int64_t>(random()) << 6U);
        case 1: return program.constant(domain, std::ldexp(i - 1500.0, i % 200 - 100));
        case 2: return program.add(a, b);
        case 3: return program.subtract(a, i % 4 == 0 ? a : b);
        case 4: return program.multiply(a, b);
        case 5: return program.invert(a);
        case 6: return program.exp(any(1));
        case 7: return program.hash(domain, i, a, any(0));
        default: return program.sum(domain, factors, identity);
      }
    }();
    pools[static_cast<std::size_t>(program.domain(made))].push_back(made);
    if (i % 10 == 0) program.output(made);
  }
  return program;
}

Lanes three_instances() {
  Lanes lanes = draw_lanes(5, 32);
  lanes.instances = 3;
  lanes.arguments_per_instance = 2;
  lanes.arguments = {3, scale_of(true, -2), -1, scale_of(false, 90), 0, 0};
  return lanes;
}

/// The program as it was written: a slot for each value, and an inversion for each divisor.
Tape literal_tape(const Program& program) {
  Tape tape{.factors = {program.factors().begin(), program.factors().end()},
            .slots = static_cast<std::uint32_t>(program.instructions().size())};
  for (Instruction instruction : program.instructions()) {
    if (instruction.opcode == Opcode::invert) {
      tape.instructions.push_back({Opcode::nonzero, instruction.domain, instruction.result, instruction.a});
      instruction.a = instruction.result;
    }
    if (instruction.opcode == Opcode::output) ++tape.outputs;
    tape.instructions.push_back(instruction);
  }
  return tape;
}

void expect_same_as_written(const Path& path, Backend layout = Backend::cpu) {
  const Budget budget;
  const Lanes lanes = three_instances();
  for (std::uint32_t seed = 0; seed < 3; ++seed) {
    EXPECT_EQ(run_on_cpu(random_program(seed).assemble(layout, budget), lanes, path, budget),
              run_on_cpu(literal_tape(random_program(seed)), lanes, available_paths().front(), budget));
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
  expect_same_as_written(
      {"emulated", kBlock, [](const Frame& frame, const Instruction* first, const Instruction* last) {
         Interpreter<Register<EmulatedAvx512>>(frame, kBlock).run(first, last);
       }});
}

TEST(Tape, TheLayoutForTheGpuGivesTheSameBits) { expect_same_as_written(available_paths().back(), Backend::cuda); }

TEST(Tape, TheGpuGivesTheSameBits) {
  if (const auto obstacle = device::obstacle()) GTEST_SKIP() << *obstacle;
  const Budget budget;
  const Evaluation on_gpu = evaluate(random_program(1), three_instances(), {.backend = Backend::cuda}, budget);
  EXPECT_EQ(on_gpu.backend, Backend::cuda);
  EXPECT_EQ(on_gpu.outputs, evaluate(random_program(1), three_instances(), {.backend = Backend::cpu}, budget).outputs);
}

TEST(Tape, AChainNeedsOnlyAFewSlots) {
  Program program;
  Value total = program.constant(Domain::values, 0);
  for (int i = 0; i < 10000; ++i) total = program.add(total, program.variable(Domain::values, 0, i));
  program.output(total);
  EXPECT_EQ(std::move(program).assemble(Backend::cpu, Budget()).slots, 2U);
}

TEST(Tape, IndependentDivisorsShareAnInversion) {
  Program program;
  for (int i = 0; i < 640; ++i) program.output(program.invert(program.variable(Domain::values, 0, i)));
  const Tape tape = std::move(program).assemble(Backend::cpu, Budget());
  EXPECT_EQ(std::ranges::count(tape.instructions, Opcode::invert, &Instruction::opcode), 10);
}

TEST(Tape, AnInstanceShiftsTheElementsOfAStream) {
  Program program;
  for (const int element : {0, 7}) program.output(program.variable(Domain::values, 0, element));
  Lanes lanes = draw_lanes(0, kBlock);
  lanes.instances = 2;
  lanes.arguments_per_instance = 1;
  lanes.arguments = {0, 7};
  const std::vector<std::uint32_t> outputs = evaluate(std::move(program), lanes, {}, Budget()).outputs;
  const auto row = [&](std::size_t i) { return std::vector(&outputs[i * kBlock], &outputs[i * kBlock] + kBlock); };
  EXPECT_EQ(row(1), row(2));
  EXPECT_NE(row(0), row(2));
}

TEST(Backend, SmallWorkStaysOnTheCpu) { EXPECT_EQ(choose(Backend::automatic, 1000, 4096), Backend::cpu); }

TEST(Backend, OnlyALongTapeOnManyLanesPaysForAGpu) {
  EXPECT_TRUE(pays_for_gpu(1U << 24U, 4096));
  EXPECT_FALSE(pays_for_gpu(1U << 31U, kBlock));
  EXPECT_FALSE(pays_for_gpu(1000, 1U << 16U));
}

TEST(Backend, AskingForAMissingGpuIsAnInputError) {
  if (!device::obstacle()) GTEST_SKIP() << "this machine has a GPU";
  EXPECT_THROW(require(Backend::cuda), InputError);
  EXPECT_EQ(choose(Backend::automatic, ~std::uint64_t{0}, 4096), Backend::cpu);
}

}  // namespace
}  // namespace kerneq::eval
