// The executor alone: every CTA of a tiled matrix product is run on one thread, with races checked.
// Items are thread-instructions, and the time is that of the execute stage.
#include <benchmark/benchmark.h>

#include "kerneq/check.h"

namespace kerneq {
namespace {

void execution(benchmark::State& state) try {
  const std::int64_t side = state.range(0);
  Spec spec = load_spec(KERNEQ_SOURCE_DIR "/tests/cases/sgemm/tiled.toml", {{"M", side}, {"N", side}, {"K", side}});
  spec.reference.clear();
  std::uint64_t instructions = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    const Report report = check(spec, {.backend = Backend::cpu, .threads = 1, .templates = false});
    if (!std::holds_alternative<Safe>(report.verdict) || report.stats.ctas_run < report.stats.ctas) {
      state.SkipWithError("the launch was not run in full and found safe");
      return;
    }
    state.SetIterationTime(report.stats.seconds.execute);
    instructions += report.stats.thread_instructions_run;
  }
  state.SetItemsProcessed(static_cast<std::int64_t>(instructions));
} catch (const InputError& error) {
  state.SkipWithError(error.what());
}

BENCHMARK(execution)->Arg(32)->Arg(256)->UseManualTime()->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace kerneq
