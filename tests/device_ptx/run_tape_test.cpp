// The CUDA back end's kernel, run by kerneq's own interpreter on concrete inputs, against the CPU back end's results.
// Without a GPU, that checks its results, its races and its bounds.
#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "eval/cpu.h"
#include "eval/primes.h"
#include "eval/program.h"
#include "generated/trial.h"
#include "lower/nvcc.h"
#include "plan.h"

namespace kerneq::testing {
namespace {

using eval::Domain;

constexpr std::uint32_t kThreadsPerCta = 256;
constexpr std::size_t kWordsPerInstruction = sizeof(eval::Instruction) / sizeof(std::uint32_t);

eval::Tape tape_with_every_opcode() {
  eval::Program program;
  std::vector<eval::Value> values;
  values.reserve(12);
  for (std::uint32_t i = 0; i < 10; ++i)
    values.push_back(program.variable(Domain::values, program.stream(i % 4, i % 4 < 3 ? i % 4 : eval::kAbsent),
                                      (std::int64_t{1} << 4 * i) - 3));
  values.push_back(program.constant(Domain::values, -0x1.23456789abp-70L));
  values.push_back(program.argument(1));
  std::vector<std::uint32_t> factors(22);  // one whole group of eight products, and a rest
  for (std::uint32_t i = 0; i < factors.size(); ++i) factors[i] = 5 * i % 12;
  const eval::Value sum = program.sum(Domain::values, factors, [&](std::uint32_t i) { return values[i]; });
  const eval::Value exponent =
      program.add(program.variable(Domain::exponents, program.stream(0), 7), program.constant(Domain::exponents, 48));
  const eval::Value power = program.exp(exponent);
  program.output(program.multiply(power, program.invert(sum)));
  program.output(program.invert(program.subtract(values[0], values[0])));
  program.output(program.hash(Domain::exponents, 9, sum, exponent));
  for (std::size_t i = 0; i < 6; ++i) program.output(program.add(program.multiply(values[i], sum), values[i + 6]));
  return std::move(program).assemble(Backend::cuda, Budget());
}

class RunTape : public ::testing::Test {
 protected:
  RunTape() {
    // Three instances are not a whole number of warps, and no level is a whole number of CTAs.
    instances_ = {3, 3, {0, 5, 0, -9, -1, 7, std::int64_t{1} << 40, 12345, -20}};
    expected_ = eval::run_on_cpu(tape_, lanes_, instances_, eval::available_paths().back(), Budget());
  }
  void SetUp() override {
    if (!lower::find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }

  [[nodiscard]] std::vector<device::Step> in_order() const {
    std::vector<device::Step> steps;
    device::append_in_order(steps, 0, tape_.instructions.size());
    return steps;
  }

  /// Also sorts the tape by level, as the device does.
  std::vector<device::Step> by_levels() {
    const std::vector<std::uint32_t> levels = eval::dependency_levels(tape_);
    std::map<std::uint32_t, std::vector<eval::Instruction>> grouped;
    for (std::size_t i = 0; i < levels.size(); ++i) grouped[levels[i]].push_back(tape_.instructions[i]);
    tape_.instructions.clear();
    std::vector<std::uint32_t> sizes;
    for (const auto& [level, instructions] : grouped) {
      tape_.instructions.insert(tape_.instructions.end(), instructions.begin(), instructions.end());
      sizes.push_back(instructions.size());
    }
    return device::plan(sizes);
  }

  Report run(const std::vector<device::Step>& steps) {
    add_tensors();
    for (const device::Step& step : steps) trial_.spec.candidate.push_back(launch_of(step));
    Assembly copy;
    const Operand i = copy.global_thread();
    copy.add("st.global.u32", {copy.element("outputs", i), copy.word("ld.global.u32", {copy.element("expected", i)})});
    trial_.launch(Side::reference, copy, expected_.size() / lanes_.primes, lanes_.primes);
    Options options = trial_options();
    options.timeout.reset();  // nvcc runs within it
    return check(trial_.spec, options);
  }

  eval::Tape tape_ = tape_with_every_opcode();
  eval::Lanes lanes_ = eval::draw_lanes(1, eval::kBlock);
  eval::Instances instances_;
  std::vector<std::uint32_t> expected_;
  Trial trial_;

 private:
  /// The first seven are in the order of the kernel's parameters.
  void add_tensors() {
    std::vector<std::uint32_t> words;
    for (const eval::Instruction& instruction : tape_.instructions) {
      const auto head = static_cast<std::uint32_t>(instruction.opcode) | static_cast<std::uint32_t>(instruction.domain)
                                                                             << 8U;
      words.insert(words.end(), {head, instruction.result, instruction.a, instruction.b, instruction.c});
    }
    trial_.table("instructions", Type::u32, words);
    trial_.table("factors", Type::u32, tape_.factors);
    trial_.table("parameters", Type::u32, lanes_.parameters);
    trial_.table("powers", Type::u32, lanes_.powers);
    trial_.table("arguments", Type::i64, instances_.arguments);
    trial_.tensor("slots", Type::u32, Role::scratch, tape_.slots * instances_.count * lanes_.primes);
    trial_.tensor("outputs", Type::u32, Role::out, std::ssize(expected_));
    trial_.table("expected", Type::u32, expected_);
    words.resize(tape_.streams.size() * sizeof(eval::Stream) / sizeof(std::uint32_t));
    std::memcpy(words.data(), tape_.streams.data(), words.size() * sizeof(std::uint32_t));
    trial_.table("streams", Type::u32, words);
  }

  [[nodiscard]] Launch launch_of(const device::Step& step) const {
    const std::filesystem::path root = KERNEQ_SOURCE_DIR;
    const auto lanes = static_cast<std::uint32_t>(instances_.count * lanes_.primes);
    const auto ctas = static_cast<std::uint32_t>((step.threads(lanes) + kThreadsPerCta - 1) / kThreadsPerCta);
    Launch launch{.source = root / "device/kernels.cu",
                  .kernel = "kerneq_run_tape",
                  .flags = {"-I" + (root / "include").string()},
                  .grid = {ctas, 1, 1},
                  .block = {kThreadsPerCta, 1, 1}};
    launch.args.emplace_back(argument::Address{0, static_cast<std::int64_t>(step.first * kWordsPerInstruction)});
    for (std::size_t tensor = 1; tensor < 7; ++tensor) launch.args.emplace_back(argument::Address{tensor});
    for (const std::uint32_t value :
         {step.count, step.per_thread, lanes, lanes_.primes, instances_.width, tape_.outputs}) {
      launch.args.emplace_back(argument::Integer{value});
    }
    launch.args.insert(launch.args.end(), 2, argument::Address{8});
    return launch;
  }
};

TEST_F(RunTape, AgreesWithTheCpuWhenEachThreadRunsTheWholeTape) {
  const Report report = run(in_order());
  EXPECT_TRUE(std::holds_alternative<Equivalent>(report.verdict)) << trial_.keep(report);
}

TEST_F(RunTape, AgreesWithTheCpuLevelByLevel) {
  const std::vector<device::Step> steps = by_levels();
  ASSERT_TRUE(std::ranges::any_of(steps, [](const device::Step& step) { return step.count > step.per_thread; }));
  const Report report = run(steps);
  EXPECT_TRUE(std::holds_alternative<Equivalent>(report.verdict)) << trial_.keep(report);
}

TEST_F(RunTape, OneWrongBitInTheExpectedResultsIsFound) {
  expected_[100] ^= 1U;
  const Report report = run(in_order());
  const auto* inequivalent = std::get_if<Inequivalent>(&report.verdict);
  ASSERT_NE(inequivalent, nullptr) << trial_.keep(report);
  EXPECT_EQ(inequivalent->witness.index, std::vector<std::int64_t>{100});
  EXPECT_EQ(inequivalent->cells.at(0).count, 1U);
}

TEST_F(RunTape, RunningAllLevelsAtOnceIsARace) {
  const Report report = run({{0, static_cast<std::uint32_t>(tape_.instructions.size()), 1}});
  const auto* unsafe = std::get_if<Unsafe>(&report.verdict);
  ASSERT_NE(unsafe, nullptr) << trial_.keep(report);
  EXPECT_EQ(unsafe->kind, FaultKind::race) << trial_.keep(report);
}

TEST_F(RunTape, OneSlotTooFewIsOutOfBounds) {
  --tape_.slots;
  const Report report = run(in_order());
  const auto* unsafe = std::get_if<Unsafe>(&report.verdict);
  ASSERT_NE(unsafe, nullptr) << trial_.keep(report);
  EXPECT_EQ(unsafe->kind, FaultKind::out_of_bounds) << trial_.keep(report);
}

}  // namespace
}  // namespace kerneq::testing
