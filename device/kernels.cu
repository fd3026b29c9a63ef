#include "kernels.cuh"

extern "C" __global__ void kerneq_run_tape(const kerneq::eval::Instruction* __restrict__ instructions,
                                           const std::uint32_t* __restrict__ factors,
                                           const std::uint32_t* __restrict__ parameters,
                                           const std::uint32_t* __restrict__ powers,
                                           const std::int64_t* __restrict__ arguments, std::uint32_t* slots,
                                           std::uint32_t* outputs, std::uint32_t count, std::uint32_t per_thread,
                                           std::uint32_t lanes, std::uint32_t primes, std::uint32_t argument_count,
                                           std::uint32_t output_count, const kerneq::eval::Stream* __restrict__ streams,
                                           const kerneq::eval::Dot* __restrict__ dots) {
  kerneq::device::run_thread({instructions, factors, parameters, powers, arguments, slots, outputs, count, per_thread,
                              lanes, primes, argument_count, output_count, streams, dots},
                             std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x);
}

namespace kerneq::device {

cudaError_t enqueue(const Launch& launch, std::uint64_t threads, cudaStream_t stream) {
  const std::uint64_t ctas = (threads + kThreadsPerCta - 1) / kThreadsPerCta;
  if (ctas > INT32_MAX) return cudaErrorInvalidConfiguration;
  kerneq_run_tape<<<static_cast<unsigned>(ctas), kThreadsPerCta, 0, stream>>>(
      launch.instructions, launch.factors, launch.parameters, launch.powers, launch.arguments, launch.slots,
      launch.outputs, launch.count, launch.per_thread, launch.lanes, launch.primes, launch.argument_count,
      launch.output_count, launch.streams, launch.dots);
  return cudaGetLastError();
}

cudaError_t probe_kernel() {
  cudaFuncAttributes attributes{};
  return cudaFuncGetAttributes(&attributes, kerneq_run_tape);
}

}  // namespace kerneq::device
