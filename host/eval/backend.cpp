#include "eval/backend.h"

#include "device.h"
#include "kerneq/error.h"

namespace kerneq::eval {
namespace {

// Both follow from the figures for an H100 in docs/performance.md.
/// The GPU saves about as much time on this many multiplications as the CUDA driver takes to start.
constexpr std::uint64_t kWorkThatPaysForTheDriver = std::uint64_t{1} << 33U;
/// On a few lanes, a core runs a tape in about the time that it takes to send it.
constexpr std::uint64_t kLanesThatPayForATape = 4096;

}  // namespace

void require(Backend backend) {
  if (backend != Backend::cuda) return;
  if (const auto obstacle = device::obstacle()) {
    throw InputError({}, "the CUDA back end cannot run: " + *obstacle + "; use --backend cpu or --backend auto");
  }
}

bool pays_for_gpu(std::uint64_t multiplications, std::uint64_t lanes) {
  return lanes >= kLanesThatPayForATape && multiplications >= kWorkThatPaysForTheDriver / lanes;
}

Backend choose(Backend wanted, std::uint64_t multiplications, std::uint64_t lanes) {
  require(wanted);
  if (wanted != Backend::automatic) return wanted;
  return pays_for_gpu(multiplications, lanes) && !device::obstacle() ? Backend::cuda : Backend::cpu;
}

}  // namespace kerneq::eval
