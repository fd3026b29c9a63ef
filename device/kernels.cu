// The kernels. Their names are plain, so that a check can launch them.
#include "cuda_gpu.cuh"

/// A CTA is one warp. The size of the grid, and not the supply of registers, decides how many share a cache.
extern "C" __global__ void __launch_bounds__(kerneq::device::kWarp)
    kerneq_advance(const kerneq::device::Advance advance) {
  for (std::uint32_t task = blockIdx.x; task < advance.task_count; task += gridDim.x) advance(task, threadIdx.x);
}

extern "C" __global__ void kerneq_fill(const kerneq::device::Fill fill) {
  fill(std::uint64_t{blockIdx.x} * blockDim.x + threadIdx.x);
}

namespace kerneq::device {
namespace {

void await_launch(const char* doing) {
  check(cudaGetLastError(), doing);
  check(cudaStreamSynchronize(nullptr), doing);
}

}  // namespace

void CudaGpu::load_kernels() {
  cudaFuncAttributes attributes{};
  check(cudaFuncGetAttributes(&attributes, kerneq_advance), "loading the kernels");
}

void CudaGpu::fill(const Fill& fill) {
  constexpr unsigned kThreads = 256;
  kerneq_fill<<<static_cast<unsigned>((fill.words + kThreads - 1) / kThreads), kThreads>>>(fill);
  await_launch("filling a buffer");
}

void CudaGpu::advance(const Advance& advance, std::uint32_t warps) {
  kerneq_advance<<<warps, kWarp>>>(advance);
  await_launch("running a tape");
}

}  // namespace kerneq::device
