// A softmax of each row: with a thread to a row, and with a warp to a row that takes `TILE` columns at a time.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <cmath>

#ifndef DTYPE
#define DTYPE float
#endif
using T = DTYPE;

__global__ void softmax_naive(const T* x, T* y, int n) {
  x += blockIdx.x * n, y += blockIdx.x * n;
  float top = -INFINITY;
  for (int i = 0; i < n; ++i) top = fmaxf(top, x[i]);
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += expf(float(x[i]) - top);
  for (int i = 0; i < n; ++i) y[i] = expf(float(x[i]) - top) / sum;
}

__global__ void softmax_warp(const T* x, T* y, int n, bool drops_tail) {
  x += blockIdx.x * n, y += blockIdx.x * n;
  float top = -INFINITY;
  for (int i = threadIdx.x; i < n; i += 32) top = fmaxf(top, x[i]);
  for (int step = 16; step > 0; step /= 2) top = fmaxf(top, __shfl_xor_sync(~0U, top, step));
  const int summed = drops_tail && n > TILE ? n / TILE * TILE : n;
  float sum = 0;
  for (int i = threadIdx.x; i < summed; i += 32) sum += expf(float(x[i]) - top);
  for (int step = 16; step > 0; step /= 2) sum += __shfl_xor_sync(~0U, sum, step);
  for (int i = threadIdx.x; i < n; i += 32) y[i] = expf(float(x[i]) - top) / sum;
}
