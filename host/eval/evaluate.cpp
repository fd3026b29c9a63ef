#include "eval/evaluate.h"

#include <string>

#include "device.h"
#include "eval/backend.h"
#include "eval/cpu.h"

namespace kerneq::eval {

Evaluation evaluate(Program program, const Lanes& lanes, const Options& options, const Budget& budget) {
  const Backend backend = choose(options.backend, program.work(), lanes.size());
  const Tape tape = std::move(program).assemble(backend, budget);
  const std::uint64_t multiplications = tape.multiplications * lanes.size();
  if (backend == Backend::cuda) {
    budget.reserve(lanes.size() * tape.outputs * sizeof(std::uint32_t));
    try {
      return {device::run(tape, lanes, {.poll = [&budget] { budget.poll(); }}), multiplications, Backend::cuda};
    } catch (const device::Failure& failure) {
      if (options.backend == Backend::cuda) throw Undecided(std::string("the GPU failed: ") + failure.what());
    }
  }
  const Path& path = options.simd ? available_paths().back() : available_paths().front();
  return {run_on_cpu(tape, lanes, path, budget), multiplications, Backend::cpu};
}

}  // namespace kerneq::eval
