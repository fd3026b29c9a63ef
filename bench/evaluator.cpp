// The evaluator on the tape of a 256^3 matrix product, against what the hardware does with no tape at all.
// Items are modular multiply-adds. The figures are for one core, in CPU time.
#include <benchmark/benchmark.h>

#include <optional>
#include <vector>

#include "bare_loop.h"
#include "eval/cpu.h"
#include "eval/primes.h"
#include "eval/program.h"
#include "eval/work.h"

namespace kerneq::eval {
namespace {

constexpr std::uint32_t kSide = 256;

/// Variables come at their first use, as they do in a cone.
Tape sgemm_tape(const Budget& budget) {
  Program program;
  std::vector<std::optional<Value>> variables(std::size_t{2} * kSide * kSide);
  const auto variable = [&](std::uint32_t matrix, std::uint32_t row, std::uint32_t column) {
    const std::uint32_t element = row * kSide + column;
    std::optional<Value>& known = variables[matrix * kSide * kSide + element];
    if (!known) known = program.variable(Domain::values, program.stream(matrix), element);
    return static_cast<std::uint32_t>(*known);
  };
  std::vector<std::uint32_t> factors;
  for (std::uint32_t cell = 0; cell < kSide * kSide; ++cell) {
    factors.clear();
    for (std::uint32_t k = 0; k < kSide; ++k) {
      factors.insert(factors.end(), {variable(0, cell / kSide, k), variable(1, k, cell % kSide)});
    }
    program.output(program.sum(Domain::values, factors, [](std::uint32_t factor) { return Value{factor}; }));
  }
  return std::move(program).assemble(budget);
}

void run_path(benchmark::State& state, const Path& path) {
  const Budget budget({.threads = 1});
  const Tape tape = sgemm_tape(budget);
  const Lanes lanes = draw_lanes(0, kBlock);
  for ([[maybe_unused]] const auto iteration : state)
    benchmark::DoNotOptimize(run_on_cpu(tape, lanes, {}, path, budget));
  state.SetLabel(std::string(path.name));
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(work_of(tape, {}).multiplications * kBlock));
}

void evaluator_scalar(benchmark::State& state) { run_path(state, available_paths().front()); }
void evaluator_simd(benchmark::State& state) { run_path(state, available_paths().back()); }

/// The same sums in the same instruction set, with no tape to read, on operands that stay in the first-level cache.
void evaluator_bare_loop(benchmark::State& state) {
  const std::string_view name = available_paths().back().name;
  auto* loop = &bare_loop<OneLane>;
#ifdef __x86_64__
  if (name != "portable") loop = name == "avx2" ? bare_loop_avx2 : bare_loop_avx512;
#endif
  const Lanes lanes = draw_lanes(0, kBlock);
  DotProduct dot{};
  for (std::uint32_t i = 0; i < kSide * kBlock; ++i) dot.left[i] = dot.right[i] = i * i;
  for ([[maybe_unused]] const auto iteration : state) {
    loop(lanes.parameters.data(), dot);
    benchmark::DoNotOptimize(dot);
  }
  state.SetLabel(std::string(name));
  state.SetItemsProcessed(state.iterations() * kSide * kBlock);
}

BENCHMARK(evaluator_scalar)->Unit(benchmark::kMillisecond);
BENCHMARK(evaluator_simd)->Unit(benchmark::kMillisecond);
BENCHMARK(evaluator_bare_loop);

}  // namespace
}  // namespace kerneq::eval
