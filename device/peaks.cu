#include "peaks.h"
#include "resources.cuh"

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
  const auto parameters = upload(lanes.parameters);
  const auto sums = allocate<std::uint32_t>(kThreads);
  multiply_add<<<kThreads / 256, 256>>>(parameters.get(), lanes.primes, kProducts, sums.get());
  check(cudaGetLastError());
  check(cudaDeviceSynchronize());
  return std::uint64_t{kThreads} * kProducts;
}

std::uint64_t copy_at_peak() {
  constexpr std::size_t kBytes = std::size_t{1} << 29U;
  constexpr std::size_t kCopies = 256;
  const auto memory = allocate<char>(2 * kBytes);
  for (std::size_t i = 0; i < kCopies; ++i) {
    check(cudaMemcpyAsync(memory.get() + kBytes, memory.get(), kBytes, cudaMemcpyDeviceToDevice));
  }
  check(cudaDeviceSynchronize());
  return 2 * kBytes * kCopies;
}

}  // namespace kerneq::device
