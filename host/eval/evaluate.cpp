#include "eval/evaluate.h"

#include <string>

#include "device.h"
#include "eval/backend.h"
#include "eval/cpu.h"
#include "eval/work.h"

namespace kerneq::eval {
namespace {

const Path& path_for(const Options& options) {
  return options.simd ? available_paths().back() : available_paths().front();
}

}  // namespace

std::unique_ptr<Evaluator> open(Backend /*backend*/, const Lanes& lanes, const Buffers& buffers, const Options& options,
                                const Budget& budget) {
  return open_cpu(lanes, buffers, path_for(options), budget);
}

Evaluation evaluate(Program program, const Lanes& lanes, const Instances& instances, const Options& options,
                    const Budget& budget) {
  const std::size_t width = instances.count * lanes.primes;
  const Backend backend = choose(options.backend, program.draft().slots + program.draft().factors.size() / 2, width);
  const Tape tape = std::move(program).assemble(backend, budget);
  const std::uint64_t multiplications = work_of(tape, instances).multiplications * lanes.primes;
  if (backend == Backend::cuda) {
    budget.reserve(width * tape.outputs * sizeof(std::uint32_t));
    try {
      return {device::run(tape, lanes, instances, {.poll = [&budget] { budget.poll(); }}), multiplications,
              Backend::cuda};
    } catch (const device::Failure& failure) {
      if (options.backend == Backend::cuda) throw Undecided(std::string("the GPU failed: ") + failure.what());
    }
  }
  return {run_on_cpu(tape, lanes, instances, path_for(options), budget), multiplications, Backend::cpu};
}

}  // namespace kerneq::eval
