#include "eval/cpu.h"

#include <algorithm>
#include <array>
#include <memory>

#include "eval/x86.h"

namespace kerneq::eval {
namespace {

constexpr std::size_t kInstructionsBetweenPolls = 4096;
/// The multiplications that make it worth starting a thread.
constexpr std::uint64_t kWorkPerTask = std::uint64_t{1} << 20U;

struct alignas(64) CacheLine {
  std::array<std::uint32_t, kBlock> words;
};

void run_portable(const Frame& frame, const Instruction* first, const Instruction* last) {
  Interpreter<OneLane>(frame, 1).run(first, last);
}

std::vector<Path> detect_paths() {
  std::vector<Path> paths{{"portable", 1, run_portable}};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) paths.push_back({"avx2", kBlock, run_avx2});
  if (__builtin_cpu_supports("avx512f")) paths.push_back({"avx512", kBlock, run_avx512});
#endif
  return paths;
}

Frame frame_at(const Tape& tape, const Lanes& lanes, std::size_t lane, std::uint32_t* slots, std::uint32_t* outputs) {
  const std::size_t instance = lane / lanes.primes;
  const std::size_t prime = lane % lanes.primes;
  return {.factors = tape.factors.data(),
          .parameters = lanes.parameters.data() + prime,
          .powers = lanes.powers.data() + prime * kPowersPerPrime,
          .arguments = lanes.arguments.data() + instance * lanes.arguments_per_instance,
          .slots = slots,
          .outputs = outputs + instance * tape.outputs * lanes.primes + prime,
          .primes = lanes.primes,
          .argument_count = lanes.arguments_per_instance};
}

void run_pass(const Tape& tape, const Frame& frame, const Path& path, const Budget& budget) {
  const Instruction* const instructions = tape.instructions.data();
  const std::size_t count = tape.instructions.size();
  for (std::size_t done = 0; done < count; done += kInstructionsBetweenPolls) {
    budget.poll();
    path.run(frame, instructions + done, instructions + std::min(count, done + kInstructionsBetweenPolls));
  }
}

}  // namespace

std::span<const Path> available_paths() {
  static const std::vector<Path> paths = detect_paths();
  return paths;
}

std::vector<std::uint32_t> run_on_cpu(const Tape& tape, const Lanes& lanes, const Path& path, const Budget& budget) {
  if (tape.outputs == 0 || lanes.size() == 0) return {};
  const std::size_t passes = lanes.size() / path.width;
  const std::size_t tasks = std::min<std::uint64_t>(
      {passes, std::uint64_t{4} * budget.threads(), 1 + tape.multiplications * lanes.size() / kWorkPerTask});
  const std::size_t lines = 1 + std::size_t{tape.slots} * path.width / kBlock;
  budget.reserve(lanes.size() * tape.outputs * sizeof(std::uint32_t) +
                 std::min<std::size_t>(tasks, budget.threads()) * lines * sizeof(CacheLine));

  std::vector<std::uint32_t> outputs(lanes.size() * tape.outputs);
  budget.parallel_for(tasks, [&](std::size_t task) {
    const auto scratch = std::make_unique_for_overwrite<CacheLine[]>(lines);
    auto* const slots = reinterpret_cast<std::uint32_t*>(scratch.get());
    for (std::size_t pass = passes * task / tasks; pass < passes * (task + 1) / tasks; ++pass) {
      run_pass(tape, frame_at(tape, lanes, pass * path.width, slots, outputs.data()), path, budget);
    }
  });
  return outputs;
}

}  // namespace kerneq::eval
