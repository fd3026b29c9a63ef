#include "eval/backend.h"

#include <atomic>
#include <mutex>

#include "device.h"
#include "kerneq/error.h"

namespace kerneq::eval {
namespace {

/// A core does this much in about the time that the CUDA driver takes to start.
constexpr std::uint64_t kEffortThatPaysForTheDriver = std::uint64_t{1} << 30U;
/// One instance runs several times as slowly on a GPU as on a core, so it takes 32 of them to beat each core clearly.
constexpr std::uint64_t kLanesThatBeatACore = 512;
/// Of each of fewer lanes than that, a GPU does this much in milliseconds.
constexpr std::uint64_t kShortEffort = std::uint64_t{1} << 16U;
/// What the driver takes of the host's memory counts against the check's limit.
constexpr std::uint64_t kRoomForTheDriver = std::uint64_t{1} << 29U;

// No mutex guards these, since a fork could inherit it locked.
std::once_flag giving_up;
std::string why_given_up;
std::atomic<bool> is_given_up = false;
std::atomic<std::uint64_t> answers_noted = 0;
std::atomic<std::uint64_t> fallbacks_noted = 0;

bool gpu_can_be_used() {
  try {
    if (!is_given_up) (void)device::find_gpu();
  } catch (const device::Absent&) {
    return false;
  } catch (const device::Failure& failure) {
    give_up_gpu(failure.what());
  }
  if (!is_given_up) return true;
  note_fallback();
  return false;
}

}  // namespace

void require(Backend backend) {
  if (backend != Backend::cuda) return;
  if (const auto obstacle = device::obstacle()) {
    throw InputError({}, "the CUDA back end cannot run: " + *obstacle + "; use --backend cpu or --backend auto");
  }
}

bool pays_for_gpu(const Load& load, unsigned threads) {
  return load.lanes >= kLanesThatBeatACore * threads && load.effort >= kEffortThatPaysForTheDriver * threads;
}

Backend choose(const Load& load, const Options& options, const Budget& budget) {
  require(options.backend);
  bool on_gpu = false;
  if (options.backend == Backend::cuda) {
    on_gpu = options.eager || load.lanes >= kLanesThatBeatACore || load.effort <= kShortEffort * load.lanes;
  } else if (options.backend == Backend::automatic) {
    on_gpu = (options.eager || (pays_for_gpu(load, budget.threads()) && budget.bytes_left() >= kRoomForTheDriver)) &&
             gpu_can_be_used();
  }
  return on_gpu ? Backend::cuda : Backend::cpu;
}

void give_up_gpu(const std::string& reason) {
  std::call_once(giving_up, [&] { why_given_up = reason; });
  is_given_up = true;
}

void note_fallback() { ++fallbacks_noted; }
void note_gpu_answer() { ++answers_noted; }

GpuRecord::GpuRecord() : answers_(answers_noted), fallbacks_(fallbacks_noted) {}

void GpuRecord::add_to(Report& report) const {
  report.stats.backend = answers_noted != answers_ ? "cuda" : "cpu";
  if (fallbacks_noted != fallbacks_)
    report.warnings.push_back("the CPU did work that was meant for the GPU: " + why_given_up);
}

}  // namespace kerneq::eval
