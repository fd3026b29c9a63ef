// The evaluator on the tapes of a 256^3 matrix product and of causal attention, against what the hardware does with no
// tape at all.
// Items are modular multiply-adds. The figures are for one core, in CPU time.
#include <benchmark/benchmark.h>

#include <array>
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

/// One tape for the 2,048 rows of a head of width 128, with every score multiplied out. Filling the buffers is timed
/// too.
void evaluator_causal(benchmark::State& state) {
  constexpr std::int64_t kRows = 2048;
  constexpr std::int64_t kWidth = 128;
  Program program;
  program.open_loop(1);
  const auto vector = [](StreamId stream) { return Vector{static_cast<std::uint32_t>(stream), 1}; };
  const Dot score{vector(program.stream(0, 0)), vector(program.stream(1, kAbsent, std::array{kWidth}))};
  const Value weight = program.exp(program.dot(Domain::exponents, score, kWidth));
  const Value value = program.variable(Domain::values, program.stream(2, kAbsent, std::array{kWidth}), 0);
  const Value mass = program.carried(program.constant(Domain::values, 0));
  const Value total = program.carried(program.constant(Domain::values, 0));
  const std::vector<Value> last = program.close_loop(
      {{mass, program.add(mass, weight)}, {total, program.add(total, program.multiply(weight, value))}});
  program.output(program.multiply(last[1], program.invert(last[0])));

  const Budget budget({.threads = 1});
  const Tape tape = std::move(program).assemble(budget);
  Instances rows{kRows, 2};
  for (std::int64_t row = 0; row < kRows; ++row) rows.arguments.insert(rows.arguments.end(), {row * kWidth, row + 1});
  BufferPlan plan;
  plan.add(tape, rows);
  const Lanes lanes = draw_lanes(0, kBlock);
  for ([[maybe_unused]] const auto iteration : state)
    open_cpu(lanes, plan.buffers(2 * kRows * kWidth), available_paths().back(), budget)->run(tape, rows);
  state.SetLabel(available_paths().back().name);
  state.SetItemsProcessed(state.iterations() * static_cast<std::int64_t>(work_of(tape, rows).multiplications * kBlock));
}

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
BENCHMARK(evaluator_causal)->Unit(benchmark::kMillisecond);
BENCHMARK(evaluator_bare_loop);

}  // namespace
}  // namespace kerneq::eval
