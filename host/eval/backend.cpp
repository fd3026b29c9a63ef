#include "eval/backend.h"

#include "device.h"
#include "kerneq/error.h"

namespace kerneq::eval {
namespace {

/// A few cores do this much in about the time that the CUDA driver takes to start.
constexpr std::uint64_t kWorkThatPaysForAGpu = std::uint64_t{1} << 33U;

}  // namespace

void require(Backend backend) {
  if (backend != Backend::cuda) return;
  if (const auto obstacle = device::obstacle()) {
    throw InputError({}, "the CUDA back end cannot run: " + *obstacle + "; use --backend cpu or --backend auto");
  }
}

Backend choose(Backend wanted, std::uint64_t multiplications) {
  require(wanted);
  if (wanted != Backend::automatic) return wanted;
  return multiplications >= kWorkThatPaysForAGpu && !device::obstacle() ? Backend::cuda : Backend::cpu;
}

}  // namespace kerneq::eval
