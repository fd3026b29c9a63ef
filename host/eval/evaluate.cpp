#include "eval/evaluate.h"

#include "eval/backend.h"
#include "eval/cpu.h"
#include "eval/fallback.h"
#include "eval/work.h"

namespace kerneq::eval {
namespace {

const Path& path_for(const Options& options) {
  return options.simd ? available_paths().back() : available_paths().front();
}

}  // namespace

std::unique_ptr<Evaluator> open(Backend backend, const Lanes& lanes, const Buffers& buffers, const Options& options,
                                const Budget& budget) {
  const Path& path = path_for(options);
  if (backend != Backend::cuda) return open_cpu(lanes, buffers, path, budget);
  OpenEvaluator successor;
  if (options.backend != Backend::cuda)
    successor = [&lanes, buffers, &path, &budget] { return open_cpu(lanes, buffers, path, budget); };
  return open_gpu(device::find_gpu(), lanes, buffers, std::move(successor), budget);
}

Evaluation evaluate(Program program, const Lanes& lanes, const Instances& instances, const Options& options,
                    const Budget& budget) {
  const Tape tape = std::move(program).assemble(budget);
  const Work work = work_of(tape, instances);
  const std::uint64_t multiplications = work.multiplications * lanes.primes;
  const Backend backend = choose({instances.count * lanes.primes, work.effort * lanes.primes}, options, budget);
  if (backend == Backend::cpu) return {run_on_cpu(tape, lanes, instances, path_for(options), budget), multiplications};
  const std::unique_ptr<Evaluator> evaluator = open(backend, lanes, {}, options, budget);
  return {evaluator->read(evaluator->run(tape, instances), instances.count * tape.outputs), multiplications};
}

}  // namespace kerneq::eval
