// The CUDA kernels' PTX, run by kerneq's own interpreter on the launches that the evaluator makes, against the CPU's
// results. Without a GPU, that checks their results, their races and their bounds.
#include <gtest/gtest.h>

#include <set>

#include "device_ptx/host_gpu.h"
#include "eval/cpu.h"
#include "eval/primes.h"
#include "eval/random_program.h"
#include "eval/triangle.h"
#include "eval/work.h"
#include "generated/trial.h"
#include "lower/nvcc.h"

namespace kerneq::testing {
namespace {

std::vector<std::uint32_t> words_of(const void* start, std::size_t bytes) {
  std::vector<std::uint32_t> words(bytes / sizeof(std::uint32_t));
  std::memcpy(words.data(), start, bytes);
  return words;
}

/// Makes each launch one of a trial's candidate. What the host wrote becomes a table, and other memory scratch.
class Recorder : public device::HostGpu {
 public:
  void copy(void* to, const void* from, std::size_t bytes) override {
    HostGpu::copy(to, from, bytes);
    if (const auto whole = allocation_of(to); !whole.empty()) {
      tensors_[whole.data()] = trial.spec.tensors.size();
      trial.table(new_name(), Type::u32, words_of(whole.data(), whole.size()));
    }
  }

  void fill(const device::Fill& fill) override {
    HostGpu::fill(fill);
    record("kerneq_fill", fill, offsetof(device::Fill, first), fill.words / 256 + 1, 256);
  }

  /// The cursors that the kernel leaves must be those from which the next launch goes on.
  void advance(const device::Advance& advance, std::uint32_t warps) override {
    HostGpu::advance(advance, warps);
    const std::size_t bytes = advance.task_count * sizeof(eval::Cursor);
    tensors_[allocation_of(advance.reached).data()] = output(words_of(advance.reached, bytes));
    if (!tensors_.contains(allocation_of(advance.rows).data()))
      tensors_[allocation_of(advance.rows).data()] = output(rows);
    slots = tensor_of(advance.slots);
    record("kerneq_advance", advance, offsetof(device::Advance, fuel), warps, device::kWarp);
  }

  Trial trial;
  std::vector<std::uint32_t> rows;  ///< that are expected
  std::size_t slots = 0;            ///< a tensor

 private:
  [[nodiscard]] std::string new_name() const { return fmt::format("array{}", trial.spec.tensors.size()); }

  /// A tensor into which the reference copies `expected`.
  std::size_t output(const std::vector<std::uint32_t>& expected) {
    const std::string table = new_name();
    trial.table(table, Type::u32, expected);
    const std::string name = trial.tensor(new_name(), Type::u32, Role::out, std::ssize(expected)).name;
    Assembly copy;
    copy.loop(0, expected.size(), 1, [&](const Operand& i) {
      copy.add("st.global.u32", {copy.element(name, i), copy.word("ld.global.u32", {copy.element(table, i)})});
    });
    trial.launch(Side::reference, copy, 1, 1);
    return trial.spec.tensors.size() - 1;
  }

  std::size_t tensor_of(const void* pointer) {
    const std::span<const char> whole = allocation_of(pointer);
    const auto [found, is_new] = tensors_.try_emplace(whole.data(), trial.spec.tensors.size());
    if (is_new) trial.tensor(new_name(), Type::u32, Role::scratch, std::ssize(whole) / 4);
    return found->second;
  }

  /// `parameter` has pointers up to the byte `numbers`.
  template <class Parameter>
  void record(const char* kernel, const Parameter& parameter, std::uint32_t numbers, std::uint32_t ctas,
              std::uint32_t threads) {
    const std::vector<std::uint32_t> words = words_of(&parameter, sizeof parameter);
    argument::Struct whole;
    for (std::uint32_t offset = 0; offset < numbers; offset += sizeof(char*)) {
      const char* pointer = nullptr;
      std::memcpy(&pointer, &words[offset / 4], sizeof(char*));
      const std::int64_t element = (pointer - allocation_of(pointer).data()) / 4;
      whole.fields.push_back({offset, Type::u64, argument::Address{tensor_of(pointer), element}});
    }
    for (std::uint32_t offset = numbers; offset < sizeof parameter; offset += 4)
      whole.fields.push_back({offset, Type::u32, argument::Integer{words[offset / 4]}});
    const std::filesystem::path root = KERNEQ_SOURCE_DIR;
    trial.spec.candidate.push_back({.source = root / "device/kernels.cu",
                                    .kernel = kernel,
                                    .flags = {"-I" + (root / "include").string()},
                                    .grid = {ctas, 1, 1},
                                    .block = {threads, 1, 1},
                                    .args = {whole}});
  }

  std::map<const char*, std::size_t> tensors_;  ///< by the start of an allocation
};

class KernelPtx : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!lower::find_nvcc()) GTEST_SKIP() << "there is no nvcc";
  }

  /// `flip` spoils a bit of what is expected. One warp takes every task.
  void record(const eval::Tape& tape, const eval::Instances& instances, std::int64_t fuel, std::uint32_t flip = 0) {
    const eval::Lanes lanes = eval::draw_lanes(1, eval::kBlock);
    gpu_.rows = eval::run_on_cpu(tape, lanes, instances, eval::available_paths().back(), budget_);
    gpu_.rows.at(100) ^= flip;
    eval::BufferPlan plan;
    plan.add(tape, instances);
    const auto evaluator = device::open(gpu_, lanes, plan.buffers(1000), {.fuel = fuel, .warps_per_processor = 1});
    (void)evaluator->read(evaluator->run(tape, instances), 1);
  }
  void record_triangle(std::uint32_t flip = 0) {
    record(eval::triangle_tape(9, budget_), eval::triangle_rows(11, 9, 3), 1000, flip);
  }

  Report run() {
    Options options = trial_options();
    options.timeout.reset();  // nvcc runs within it
    return check(gpu_.trial.spec, options);
  }
  std::string text(const Report& report) const { return to_text(gpu_.trial.spec, report); }

  Budget budget_;
  Recorder gpu_;
};

TEST_F(KernelPtx, AgreesWithTheCpuOnEveryOpcodeOverSeveralLaunches) {
  const eval::Tape tape = eval::RandomProgram(1).program.assemble(budget_);
  std::set<eval::Opcode> opcodes;
  for (const eval::Instruction& instruction : tape.instructions) opcodes.insert(instruction.opcode);
  ASSERT_EQ(opcodes.size(), static_cast<std::size_t>(eval::Opcode::repeat) + 1);

  record(tape, eval::ragged_instances(), 500);
  ASSERT_GT(gpu_.launches, 1);
  ASSERT_EQ(gpu_.trial.spec.candidate.front().kernel, "kerneq_fill");
  const Report report = run();
  EXPECT_TRUE(std::holds_alternative<Equivalent>(report.verdict)) << text(report);
}

TEST_F(KernelPtx, WarpsThatShareALaunchDoNotRace) {
  record_triangle();
  gpu_.trial.spec.candidate.back().grid[0] = 3;
  const Report report = run();
  EXPECT_TRUE(std::holds_alternative<Equivalent>(report.verdict)) << text(report);
}

TEST_F(KernelPtx, OneWrongBitInTheExpectedResultsIsFound) {
  record_triangle(1);
  const Report report = run();
  const auto* inequivalent = std::get_if<Inequivalent>(&report.verdict);
  ASSERT_NE(inequivalent, nullptr) << text(report);
  EXPECT_EQ(inequivalent->witness.index, std::vector<std::int64_t>{100});
}

TEST_F(KernelPtx, OneSlotTooFewIsOutOfBounds) {
  record_triangle();
  gpu_.trial.spec.tensors[gpu_.slots].shape[0] -= device::kSlotWords;
  const Report report = run();
  const auto* unsafe = std::get_if<Unsafe>(&report.verdict);
  ASSERT_NE(unsafe, nullptr) << text(report);
  EXPECT_EQ(unsafe->kind, FaultKind::out_of_bounds) << text(report);
}

}  // namespace
}  // namespace kerneq::testing
