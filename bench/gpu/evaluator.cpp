// The GPU's evaluator on the rows of causal attention at length 32,768, against all cores and against a kernel with no
// tape at all. Items are modular multiply-adds. Times include opening the evaluator and reading its rows.
#include <benchmark/benchmark.h>

#include "device.h"
#include "eval/cpu.h"
#include "eval/primes.h"
#include "eval/triangle.h"
#include "eval/work.h"
#include "peaks.h"

namespace kerneq::eval {
namespace {

constexpr std::int64_t kLength = 32768;
constexpr std::uint32_t kHead = 64;

/// Of the longest rows, so many.
template <class Open>
void run_rows(benchmark::State& state, std::int64_t rows, const Open& open) {
  const Lanes lanes = draw_lanes(0, kBlock);
  const Tape tape = triangle_tape(kHead, Budget());
  Instances instances = triangle_rows(kLength, kHead, kLength);
  instances.count = rows;
  instances.arguments.erase(instances.arguments.begin(), instances.arguments.end() - rows * instances.width);
  BufferPlan plan;
  plan.add(tape, instances);
  const Buffers buffers = plan.buffers(2 * kLength * kHead);
  for ([[maybe_unused]] const auto iteration : state) {
    const std::unique_ptr<Evaluator> evaluator = open(lanes, buffers);
    benchmark::DoNotOptimize(evaluator->read(evaluator->run(tape, instances), instances.count));
  }
  state.SetItemsProcessed(state.iterations() *
                          static_cast<std::int64_t>(work_of(tape, instances).multiplications * kBlock));
}

void all_cores(benchmark::State& state) {
  const Budget budget;
  run_rows(state, std::min(kLength, std::int64_t{256} * budget.threads()),
           [&](const Lanes& lanes, const Buffers& buffers) {
             return open_cpu(lanes, buffers, available_paths().back(), budget);
           });
}

bool has_gpu(benchmark::State& state) {
  const auto obstacle = device::obstacle();
  if (obstacle) state.SkipWithError(("no GPU: " + *obstacle).c_str());
  return !obstacle;
}

void cuda(benchmark::State& state, std::int64_t rows, const device::Limits& limits) {
  if (!has_gpu(state)) return;
  run_rows(state, rows, [&](const Lanes& lanes, const Buffers& buffers) {
    return device::open(device::find_gpu(), lanes, buffers, limits);
  });
}

void bare_kernel(benchmark::State& state) {
  if (!has_gpu(state)) return;
  const Lanes lanes = draw_lanes(0, kBlock);
  std::uint64_t products = 0;
  for ([[maybe_unused]] const auto iteration : state) products += device::multiply_at_peak(lanes);
  state.SetItemsProcessed(static_cast<std::int64_t>(products));
}

void whole(benchmark::State& state) { cuda(state, kLength, {}); }
/// For the rule of `auto`.
void by_rows(benchmark::State& state) { cuda(state, state.range(), {}); }
/// For the default in `Limits`.
void by_warps(benchmark::State& state) {
  cuda(state, kLength, {.warps_per_processor = static_cast<std::uint32_t>(state.range())});
}

BENCHMARK(all_cores)->Name("evaluator_all_cores")->UseRealTime();
BENCHMARK(bare_kernel)->Name("evaluator_cuda_bare_kernel")->UseRealTime();
BENCHMARK(whole)->Name("evaluator_cuda")->UseRealTime();
BENCHMARK(by_rows)->Name("evaluator_cuda_rows")->Arg(64)->Arg(512)->Arg(4096)->UseRealTime();
BENCHMARK(by_warps)->Name("evaluator_cuda_warps")->Arg(4)->Arg(6)->Arg(12)->Arg(20)->UseRealTime();

}  // namespace
}  // namespace kerneq::eval
