// Which back end does some work, and what a report says of the GPU.
//
// CUDA's errors outlast the call that met them, so once the GPU has failed, `auto` leaves it alone in the whole
// process.
#pragma once

#include <cstdint>
#include <string>

#include "base/budget.h"
#include "kerneq/check.h"

namespace kerneq::eval {

/// Throws `InputError` if `backend` is `cuda` and this build or this machine cannot run it.
void require(Backend backend);

/// All that one evaluator will be given before it is asked for an answer.
struct Load {
  std::uint64_t lanes = 0;   ///< instances times primes
  std::uint64_t effort = 0;  ///< as in `Work`, times primes
};

/// Whether a GPU is worth starting, in place of so many threads.
[[nodiscard]] bool pays_for_gpu(const Load& load, unsigned threads);

/// `cpu` or `cuda`. Work that does not pay never touches the CUDA driver under `auto`. Long work on a few lanes stays
/// on the CPU even under `cuda`, unless the options are `eager`.
[[nodiscard]] Backend choose(const Load& load, const Options& options, const Budget& budget);

/// From now on `auto` chooses the CPU. Only the first reason is kept.
void give_up_gpu(const std::string& reason);
/// The CPU does work that the GPU, since given up, was to do.
void note_fallback();
void note_gpu_answer();

/// What is noted in this process from when this is made.
class GpuRecord {
 public:
  GpuRecord();
  /// Names the back end, and warns of a fallback.
  void add_to(Report& report) const;

 private:
  std::uint64_t answers_;
  std::uint64_t fallbacks_;
};

}  // namespace kerneq::eval
