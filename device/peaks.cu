#include "cuda_gpu.cuh"
#include "peaks.h"

namespace kerneq::device {
namespace {

constexpr std::uint32_t kThreads = 1U << 20U;
constexpr std::uint32_t kProducts = 1U << 16U;

/// Factors that change, so that the compiler cannot fold the sum, and stay below every modulus.
struct Products {
  std::uint32_t thread;

  __host__ __device__ std::uint64_t operator()(std::size_t i) const {
    return eval::OneLane::product(thread ^ static_cast<std::uint32_t>(i), thread + 1);
  }
};

__global__ void multiply_add(const std::uint32_t* parameters, std::uint32_t primes, std::uint32_t products,
                             std::uint32_t* sums) {
  const std::uint32_t thread = blockIdx.x * blockDim.x + threadIdx.x;
  sums[thread] = eval::Field<eval::OneLane>(parameters + thread % primes, primes).sum(products, Products{thread});
}

}  // namespace

std::uint64_t multiply_at_peak(const eval::Lanes& lanes) {
  const Array parameters(find_gpu(), lanes.parameters);
  const Array<std::uint32_t> sums(find_gpu(), kThreads);
  multiply_add<<<kThreads / 256, 256>>>(parameters.data(), lanes.primes, kProducts, sums.data());
  check(cudaGetLastError(), "multiplying");
  check(cudaDeviceSynchronize(), "multiplying");
  return std::uint64_t{kThreads} * kProducts;
}

}  // namespace kerneq::device
