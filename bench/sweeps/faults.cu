// Ten ways to double a vector that are right at round sizes and wrong at some others. A CTA has 128 threads.
#include <cstdint>

#define KERNEL(name) extern "C" __global__ void name(const float* x, float* y, int64_t n)

__device__ int64_t thread_number() { return int64_t{blockIdx.x} * blockDim.x + threadIdx.x; }

KERNEL(reference) {
  if (const int64_t i = thread_number(); i < n) y[i] = 2 * x[i];
}

KERNEL(short_vector_tail) {
  const int64_t i = thread_number();
  if (i < n / 4) {
    const float4 v = reinterpret_cast<const float4*>(x)[i];
    reinterpret_cast<float4*>(y)[i] = {2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w};
  }
  if (i < min(n % 4, int64_t{2})) y[n - 1 - i] = 2 * x[n - 1 - i];
}

KERNEL(one_tile_too_few) {
  const int64_t tiles = n > 1 ? (n - 2) / 96 + 1 : 1;
  if (const int64_t i = thread_number(); i < min(n, tiles * 96)) y[i] = 2 * x[i];
}

KERNEL(unguarded_later_tile) {
  if (const int64_t i = thread_number(); i < n || blockIdx.x > 1) y[i] = 2 * x[i];
}

KERNEL(path_for_large_sizes) {
  const int64_t end = n > 1500 ? n & ~int64_t{1} : n;
  if (const int64_t i = thread_number(); i < end) y[i] = 2 * x[i];
}

KERNEL(remainder_of_unrolling) {
  const int64_t end = n / 8 * 8 + (n % 8 < 7 ? n % 8 : 6);
  if (const int64_t i = thread_number(); i < end) y[i] = 2 * x[i];
}

KERNEL(single_element) {
  const int64_t i = thread_number();
  if (i < n) y[i] = 2 * x[i == 0 && n < 2 ? 1 : i];
}

KERNEL(nearly_full_tile) {
  const bool is_full = n - int64_t{blockIdx.x} * 128 >= 127;
  if (const int64_t i = thread_number(); is_full || i < n) y[i] = 2 * x[i];
}

KERNEL(tail_of_one_warp) {
  const int64_t whole = n / 128 * 128;
  if (const int64_t i = thread_number(); i < whole || (i < n && threadIdx.x < 32 + 96 * (whole == 0))) y[i] = 2 * x[i];
}

KERNEL(index_in_16_bits) {
  if (const int64_t i = thread_number(); i < n) y[i] = 2 * x[static_cast<uint16_t>(i)];
}

KERNEL(index_in_32_bits) {
  if (const int64_t i = thread_number(); i < n) y[i] = 2 * x[static_cast<int32_t>(i)];
}
