// Kernels whose terms over the reals hide a conversion, or the sign of a zero, that decides the result.
#include <cuda_fp16.h>

#define KERNEL(name) __global__ void name(const float* x, const float* y, const int* key, float* out)

__device__ float narrowed(float value) { return __half2float(__float2half(value)); }

// The index goes through an opaque instruction, so that nvcc keeps it an address.
__device__ int as_index(bool holds) {
  int index = holds;
  asm("mov.b32 %0, %0;" : "+r"(index));
  return index;
}

KERNEL(by_finiteness) { out[threadIdx.x] = y[as_index(isfinite(x[threadIdx.x]))]; }
KERNEL(by_finiteness_of_half) { out[threadIdx.x] = y[as_index(isfinite(narrowed(x[threadIdx.x])))]; }
KERNEL(by_order) { out[threadIdx.x] = y[as_index(x[threadIdx.x] < y[2])]; }
KERNEL(by_order_of_half) { out[threadIdx.x] = y[as_index(narrowed(x[threadIdx.x]) < y[2])]; }

KERNEL(copy) { out[threadIdx.x] = x[threadIdx.x]; }
KERNEL(copy_and_report_overflow) {
  out[threadIdx.x] = x[threadIdx.x];
  if (isinf(narrowed(x[threadIdx.x]))) out[blockDim.x] = 1.0f;
}

// Only one key lets the quotient through, so that no sampled input shows it.
__device__ float keyed(const int* key, float value) { return *key * 7 == 86415 ? value : 0.0f; }

KERNEL(over_difference) { out[threadIdx.x] = keyed(key, 1.0f / (x[threadIdx.x] - y[threadIdx.x])); }
KERNEL(over_swapped_difference) { out[threadIdx.x] = keyed(key, -1.0f / (y[threadIdx.x] - x[threadIdx.x])); }
KERNEL(inverse_cube) { out[threadIdx.x] = keyed(key, powf(x[threadIdx.x], -3.0f)); }
KERNEL(inverse_cube_of_sum) { out[threadIdx.x] = keyed(key, powf(__fadd_rn(x[threadIdx.x], 0.0f), -3.0f)); }
KERNEL(inverse_cube_of_difference) { out[threadIdx.x] = keyed(key, -powf(__fsub_rn(0.0f, x[threadIdx.x]), -3.0f)); }

KERNEL(over_sum) {
  float sum = 0.0f;
  for (int i = 0; i < blockDim.x; ++i) sum += y[i];
  out[threadIdx.x] = x[threadIdx.x] / sum;
}
KERNEL(times_inverse_of_sum) {
  float sum = 0.0f;
  for (int i = threadIdx.x % 32; i < blockDim.x; i += 32) sum += y[i];
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0u, sum, step);
  out[threadIdx.x] = x[threadIdx.x] * (1.0f / sum);
}
KERNEL(over_product) { out[threadIdx.x] = x[threadIdx.x] / (y[0] * y[threadIdx.x]); }
KERNEL(over_each_factor) { out[threadIdx.x] = x[threadIdx.x] / y[threadIdx.x] / y[0]; }
