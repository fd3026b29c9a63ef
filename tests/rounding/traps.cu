// Pairs that are equal over the reals, and that differ on the machine in ways which are easy to simplify away.
#include <cuda_fp16.h>

#include <cmath>

#define PAIR(name) extern "C" __global__ void name(const float* x, const float* t, float* y, int form)

__device__ float in_half(float value) { return __half2float(__float2half(value)); }

PAIR(conditional_atomics) {
  if (x[threadIdx.x] > 0.5f) atomicAdd(y, x[threadIdx.x]);
}

PAIR(compare_and_swap) {
  int* const word = reinterpret_cast<int*>(y);
  int seen = *word, guess = 0;
  do {
    guess = seen;
    seen = atomicCAS(word, guess, __float_as_int(x[threadIdx.x] + __int_as_float(guess)));
  } while (seen != guess);
}

PAIR(overflow_times_zero) { y[threadIdx.x] = form ? in_half(x[0]) * float(blockIdx.x) + t[0] : t[0]; }

PAIR(rounded_index) { y[threadIdx.x] = t[min(unsigned(form ? in_half(x[0]) : x[0]), 4095U)]; }

PAIR(toward_zero) { y[threadIdx.x] = form ? __half2float(__float2half_rz(x[0])) : x[0]; }

PAIR(flushed_comparison) {
  float flushed = 0;
  asm("set.gt.ftz.f32.f32 %0, %1, 0f00000000;" : "=f"(flushed) : "f"(x[0]));
  y[threadIdx.x] = form ? flushed : float(x[0] > 0);
}

PAIR(huge_divisor) { y[threadIdx.x] = form ? __fdividef(x[0], x[1]) : x[0] / x[1]; }

PAIR(finite_mask) {
  const float a = x[0], b = blockIdx.x > 0 ? x[1] : form ? -1e4f : -INFINITY, top = fmaxf(a, b);
  y[threadIdx.x] = expf(a - top) / (expf(a - top) + expf(b - top));
}
