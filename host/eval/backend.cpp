#include "eval/backend.h"

#include "device.h"
#include "kerneq/error.h"

namespace kerneq::eval {
namespace {

// Both are estimates from the CPU's speed, and have not been measured on a GPU.
/// A core does this much in about the time that the CUDA driver takes to start, which is once in a check.
constexpr std::uint64_t kWorkThatPaysForTheDriver = std::uint64_t{1} << 31U;
/// And this much in about the time that one tape's allocations, copies and launches take.
constexpr std::uint64_t kWorkThatPaysForATape = std::uint64_t{1} << 24U;

}  // namespace

void require(Backend backend) {
  if (backend != Backend::cuda) return;
  if (const auto obstacle = device::obstacle()) {
    throw InputError({}, "the CUDA back end cannot run: " + *obstacle + "; use --backend cpu or --backend auto");
  }
}

bool pays_for_gpu(std::uint64_t multiplications, std::uint64_t tapes) {
  return multiplications >= kWorkThatPaysForATape && tapes > (kWorkThatPaysForTheDriver - 1) / multiplications;
}

Backend choose(Backend wanted, std::uint64_t multiplications, std::uint64_t tapes) {
  require(wanted);
  if (wanted != Backend::automatic) return wanted;
  return pays_for_gpu(multiplications, tapes) && !device::obstacle() ? Backend::cuda : Backend::cpu;
}

}  // namespace kerneq::eval
