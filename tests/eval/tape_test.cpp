#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "device.h"
#include "eval/backend.h"
#include "eval/cpu.h"
#include "eval/evaluate.h"
#include "eval/packed.h"
#include "eval/primes.h"
#include "eval/work.h"

namespace kerneq::eval {
namespace {

Value identity(std::uint32_t number) { return Value{number}; }

// The arguments of an instance.
constexpr std::uint32_t kNumber = 0;
constexpr std::uint32_t kShift = 2;
constexpr std::uint32_t kTurns = 3;  ///< and the next, for an inner loop
constexpr std::uint32_t kWidth = 5;

/// Writes a program with every opcode in both domains, nested loops, and some divisors that are zero. Given one
/// instance's arguments, it writes the same program for that instance alone, with no loop and no `dot`.
class RandomProgram {
 public:
  explicit RandomProgram(std::uint32_t seed, std::span<const std::int64_t> unrolled = {})
      : random_(seed), unrolled_(unrolled) {
    pools_ = {{{program.argument(kNumber), program.constant(Domain::values, 0)}, {variable(Domain::exponents, {}, 5)}}};
    for (int i = 0; i < 300; ++i) {
      const Value made = i % 30 == 9 ? loop() : step();
      if (i % 10 == 9) program.output(i % 20 == 9 ? made : program.guarded(made));
    }
  }

  Program program;

 private:
  struct Place {
    std::uint32_t tensor = 0;
    std::vector<std::int64_t> steps;
  };

  std::int64_t small() { return static_cast<std::int64_t>(random_() % 9) - 4; }
  Value any(std::size_t side) { return pools_[side][random_() % pools_[side].size()]; }
  Value keep(Value value) { return pools_[static_cast<std::size_t>(program.domain(value))].emplace_back(value); }

  Place place() {
    Place made{static_cast<std::uint32_t>(random_() % 3), turns_};
    for (std::int64_t& step : made.steps) step = small();
    return made;
  }
  [[nodiscard]] std::int64_t moved(const Place& at) const {
    return std::inner_product(at.steps.begin(), at.steps.end(), turns_.begin(), at.tensor == 0 ? unrolled_[kShift] : 0);
  }
  StreamId stream(const Place& at) {
    return unrolled_.empty() ? program.stream(at.tensor, at.tensor == 0 ? kShift : kAbsent, at.steps)
                             : program.stream(at.tensor);
  }
  Value variable(Domain domain, const Place& at, std::int64_t element) {
    return program.variable(domain, stream(at), element + (unrolled_.empty() ? 0 : moved(at)));
  }
  Value gather(Domain domain) {
    const Place at = place();
    const Value index = random_() % 2 == 0 ? any(0) : program.constant(Domain::values, small());
    const Number distance = unrolled_.empty() ? 0 : moved(at);
    return program.gather(domain, stream(at), program.add(index, program.constant(Domain::values, distance)));
  }
  Value dot(Domain domain) {
    const std::array at{place(), place()};
    const std::array numbers{small(), small(), small(), small()};
    const auto count = static_cast<std::uint32_t>(1 + random_() % 20);
    const auto vector = [&](std::size_t i) {
      return Vector{static_cast<std::uint32_t>(stream(at[i])), static_cast<std::int32_t>(numbers[i]), numbers[2 + i]};
    };
    if (unrolled_.empty()) return program.dot(domain, {vector(0), count % 4 == 0 ? Vector{} : vector(1)}, count);
    Value total = program.constant(domain, 0);
    for (std::int64_t n = 0; n < count; ++n) {
      const auto factor = [&](std::size_t i) { return variable(domain, at[i], numbers[2 + i] + n * numbers[i]); };
      total = program.add(total, count % 4 == 0 ? factor(0) : program.multiply(factor(0), factor(1)));
    }
    return total;
  }

  Value step() {
    const std::size_t side = random_() % 2;
    const auto domain = static_cast<Domain>(side);
    const Value a = any(side);
    const Value b = any(side);
    const auto i = static_cast<std::int32_t>(random_() % 3000);
    std::vector<std::uint32_t> factors(2 * (random_() % 20));
    for (std::uint32_t& factor : factors) factor = static_cast<std::uint32_t>(any(side));
    switch (random_() % 11) {
      case 0: return keep(variable(domain, place(), i % 2 == 0 ? i % 7 : std::int64_t{i} << 26U));
      case 1: return keep(program.constant(domain, std::ldexp(i - 1500.0, i % 200 - 100)));
      case 2: return keep(program.add(a, b));
      case 3: return keep(program.subtract(a, i % 8 == 0 ? a : b));
      case 4: return keep(program.multiply(a, b));
      case 5: return keep(program.invert(a));
      case 6: return keep(program.exp(any(1)));
      case 7: return keep(program.hash(domain, i, a, any(0)));
      case 8: return keep(dot(domain));
      case 9: return keep(gather(domain));
      default: return keep(program.sum(domain, factors, identity));
    }
  }

  /// One of the carried values becomes another's next.
  std::vector<Value> turn(const std::vector<Value>& found) {
    const auto before = pools_;
    for (const Value value : found) keep(value);
    for (int i = 0; i < 12; ++i) step();
    if (turns_.size() == 1) loop();
    std::vector<Value> next{program.add(found[2], pools_[0].back()), program.add(found[1], pools_[1].back()), found[0]};
    pools_ = before;
    return next;
  }

  Value loop() {
    const auto turns = static_cast<std::uint32_t>(kTurns + turns_.size());
    std::vector<Value> values{any(0), any(1), any(0)};
    turns_.push_back(0);
    if (unrolled_.empty()) {
      program.open_loop(turns);
      for (Value& value : values) value = program.carried(value);
      const std::vector<Value> next = turn(values);
      values = program.close_loop({{values[0], next[0]}, {values[1], next[1]}, {values[2], next[2]}});
    }
    for (const std::mt19937 start = random_; !unrolled_.empty() && turns_.back() < unrolled_[turns]; ++turns_.back()) {
      random_ = start;
      values = turn(values);
    }
    turns_.pop_back();
    keep(values[1]);
    return keep(values[0]);
  }

  std::mt19937 random_;
  std::span<const std::int64_t> unrolled_;
  std::array<std::vector<Value>, 2> pools_;
  std::vector<std::int64_t> turns_;
};

/// Enough to be run in lockstep, in groups whose loops end at different turns.
Instances ragged_instances() {
  Instances instances{11, kWidth};
  for (std::int64_t i = 0; i < 11; ++i)
    instances.arguments.insert(instances.arguments.end(),
                               {3 - i, scale_of(i % 2 == 0, 9 * i - 20), i / 2, 1 + i % 4, 1 + i % 3});
  return instances;
}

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

void expect_same_as_written(const Path& path, Backend layout = Backend::cpu) {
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
    const Tape tape = RandomProgram(seed).program.assemble(layout, budget);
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

TEST(Tape, TheLayoutForTheGpuGivesTheSameBits) { expect_same_as_written(available_paths().back(), Backend::cuda); }

TEST(Tape, TheGpuGivesTheSameBits) {
  if (const auto obstacle = device::obstacle()) GTEST_SKIP() << *obstacle;
  const Budget budget;
  const auto on = [&](Backend backend) {
    return evaluate(RandomProgram(1).program, draw_lanes(5, 32), ragged_instances(), {.backend = backend}, budget);
  };
  EXPECT_EQ(on(Backend::cuda).backend, Backend::cuda);
  EXPECT_EQ(on(Backend::cuda).outputs, on(Backend::cpu).outputs);
}

TEST(Tape, AChainNeedsOnlyAFewSlots) {
  Program program;
  Value total = program.constant(Domain::values, 0);
  for (int i = 0; i < 10000; ++i) total = program.add(total, program.variable(Domain::values, program.stream(0), i));
  program.output(total);
  EXPECT_EQ(std::move(program).assemble(Backend::cpu, Budget()).slots, 2U);
}

TEST(Tape, IndependentDivisorsShareAnInversion) {
  Program program;
  for (int i = 0; i < 640; ++i) program.output(program.invert(program.variable(Domain::values, program.stream(0), i)));
  const Tape tape = std::move(program).assemble(Backend::cpu, Budget());
  EXPECT_EQ(std::ranges::count(tape.instructions, Opcode::invert, &Instruction::opcode), 10);
}

TEST(Evaluator, ComparesAndGroupsTheRowsOfDifferentTapes) {
  const Budget budget;
  const Lanes lanes = draw_lanes(0, kBlock);
  const auto evaluator = open(Backend::cpu, lanes, {}, {}, budget);
  Program shifted;
  shifted.output(shifted.variable(Domain::values, shifted.stream(0, 0), 2));
  EXPECT_EQ(evaluator->run(std::move(shifted).assemble(Backend::cpu, budget), {2, 1, {0, 5}}), 0U);
  Program fixed;
  const Value seventh = fixed.variable(Domain::values, fixed.stream(0), 7);
  fixed.output(seventh);
  for (const std::uint32_t divisor : {lanes.prime(3), 0U}) {
    fixed.invert(fixed.constant(Domain::values, divisor));
    fixed.output(fixed.guarded(seventh));
  }
  EXPECT_EQ(evaluator->run(std::move(fixed).assemble(Backend::cpu, budget), {}), 2U);

  const std::vector<Mismatch> found = evaluator->mismatches({{1, 2}, {0, 2}, {1, 3}, {1, 4}}, 1);
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(std::pair(found[0].pair, found[0].agreement), std::pair(1U, Agreement::differ));
  EXPECT_EQ(std::pair(found[1].pair, found[1].agreement), std::pair(3U, Agreement::too_few_lanes));
  EXPECT_EQ(evaluator->group({2, 0, 1, 3}), (std::vector<std::uint32_t>{0, 1, 0, 3}));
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
