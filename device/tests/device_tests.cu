// Compares the CUDA back end with the same interpreter run in order on the host. It needs only the CUDA Toolkit.
// The argument names a test; exit code 77 means that it was skipped.
#include <algorithm>
#include <cstdio>
#include <numeric>
#include <random>
#include <string>

#include "device.h"
#include "kernels.cuh"
#include "plan.h"

namespace kerneq::device {
namespace {

using eval::Opcode;

constexpr int kSkipped = 77;
constexpr std::uint32_t kArguments = 4;

bool is_prime(std::uint32_t number) {
  for (std::uint32_t divisor = 2; divisor * divisor <= number; ++divisor) {
    if (number % divisor == 0) return false;
  }
  return true;
}

struct Grid : eval::Lanes, eval::Instances {
  [[nodiscard]] std::size_t size() const { return count * primes; }
};

Grid random_lanes(std::size_t instances, std::mt19937& random) {
  std::vector<std::uint32_t> primes;
  for (std::uint32_t p = (1U << eval::kModulusBits) - 1; primes.size() < eval::kBlock; p -= 2) {
    if (is_prime(p) && is_prime(p / 2)) primes.push_back(p);
  }
  Grid lanes{{primes, random}, {instances, kArguments}};
  lanes.arguments.resize(instances * kArguments);
  for (std::int64_t& argument : lanes.arguments) argument = static_cast<std::int64_t>(random() % 200) - 100;
  return lanes;
}

/// Has every opcode, and overwrites slots at random, so that levels must respect every kind of hazard.
eval::Tape random_tape(std::uint32_t slots, std::uint32_t length, std::mt19937& random) {
  const auto below = [&](std::uint32_t bound) { return static_cast<std::uint32_t>(random() % bound); };
  eval::Tape tape;
  tape.slots = slots;
  for (std::uint32_t i = 0; i < 99; ++i) tape.streams.push_back({i, i < kArguments ? i : eval::kAbsent});
  for (std::uint32_t i = 0; i < slots; ++i) tape.instructions.push_back({Opcode::variable, {}, i, i, 0, below(6)});
  for (std::uint32_t i = 0; i < length; ++i) {
    eval::Instruction next{static_cast<Opcode>(below(static_cast<std::uint32_t>(Opcode::output) + 1)),
                           static_cast<eval::Domain>(below(2)),
                           below(slots),
                           below(slots),
                           below(slots),
                           below(99)};
    if (next.opcode == Opcode::dot || next.opcode == Opcode::guard) continue;
    if (next.opcode == Opcode::argument) next.a = below(kArguments - 1);
    if (next.opcode == Opcode::output) next.c = tape.outputs++;
    if (next.opcode == Opcode::sum) {
      next.a = static_cast<std::uint32_t>(tape.factors.size());
      next.b = below(12);
      for (std::uint32_t factor = 0; factor < 2 * next.b; ++factor) tape.factors.push_back(below(slots));
    }
    tape.instructions.push_back(next);
  }
  return tape;
}

/// Runs each step's threads last to first, with a CTA's worth to spare.
std::vector<std::uint32_t> emulate(const eval::Tape& tape, const Grid& lanes, const std::vector<Step>& steps) {
  const auto width = static_cast<std::uint32_t>(lanes.size());
  std::vector<std::uint32_t> slots(lanes.size() * tape.slots);
  std::vector<std::uint32_t> outputs(lanes.size() * tape.outputs);
  for (const Step& step : steps) {
    const Launch launch{&tape.instructions[step.first],
                        tape.factors.data(),
                        lanes.parameters.data(),
                        lanes.powers.data(),
                        lanes.arguments.data(),
                        slots.data(),
                        outputs.data(),
                        step.count,
                        step.per_thread,
                        width,
                        lanes.primes,
                        kArguments,
                        tape.outputs,
                        tape.streams.data(),
                        tape.dots.data()};
    for (std::uint64_t thread = step.threads(width) + kThreadsPerCta; thread-- > 0;) run_thread(launch, thread);
  }
  return outputs;
}

std::vector<std::uint32_t> in_order(const eval::Tape& tape, const Grid& lanes) {
  const auto count = static_cast<std::uint32_t>(tape.instructions.size());
  return emulate(tape, lanes, {{0, count, count}});
}

std::vector<std::uint32_t> by_levels(const eval::Tape& tape, const Grid& lanes) {
  const std::vector<std::uint32_t> levels = eval::dependency_levels(tape);
  std::vector<std::size_t> order(levels.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](std::size_t a, std::size_t b) { return levels[a] < levels[b]; });
  eval::Tape grouped = tape;
  std::vector<std::uint32_t> sizes(levels[order.back()]);
  for (std::size_t i = 0; i < order.size(); ++i) {
    grouped.instructions[i] = tape.instructions[order[i]];
    ++sizes[levels[i] - 1];
  }
  return emulate(grouped, lanes, plan(sizes));
}

template <class Run>
bool agrees(std::size_t instances, std::uint32_t length, const Run& run_tape) {
  std::mt19937 random(1);
  const Grid lanes = random_lanes(instances, random);
  for (const std::uint32_t slots : {3U, 40U, 500U}) {
    const eval::Tape tape = random_tape(slots, length, random);
    if (run_tape(tape, lanes) != in_order(tape, lanes)) {
      std::printf("outputs differ with %zu instances and %u slots\n", instances, slots);
      return false;
    }
  }
  return true;
}

int run_test(const std::string& name) {
  if (name == "LevelsKeepTheMeaningOfATape") return agrees(3, 6000, by_levels) ? 0 : 1;
  if (const auto reason = obstacle()) {
    std::printf("skipped: %s\n", reason->c_str());
    return kSkipped;
  }
  const auto whole = [](const eval::Tape& tape, const Grid& lanes) { return run(tape, lanes, lanes); };
  const auto in_batches = [](const eval::Tape& tape, const Grid& lanes) { return run(tape, lanes, lanes, {[] {}, 3}); };
  if (name == "GpuAgreesWithTheHostByLevels") return agrees(1, 6000, whole) ? 0 : 1;
  if (name == "GpuAgreesWithTheHostInRaggedBatches") return agrees(11, 2000, in_batches) ? 0 : 1;
  if (name == "GpuAgreesWithTheHostOnManyLanes")
    return agrees(kLanesThatFillADevice / eval::kBlock, 100, whole) ? 0 : 1;
  std::printf("no such test\n");
  return 1;
}

}  // namespace
}  // namespace kerneq::device

int main(int argc, char** argv) { return kerneq::device::run_test(argc > 1 ? argv[1] : ""); }
