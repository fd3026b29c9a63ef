#include <cuda_fp16.h>

__global__ void sum_in_f32(const __half* x, float* y, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += __half2float(x[i]);
  *y = sum;
}

__global__ void sum_in_f16(const __half* x, float* y, int n) {
  __half sum = 0;
  for (int i = 0; i < n; ++i) sum += x[i];
  *y = __half2float(sum);
}

__global__ void gelu_erf(const float* x, float* y) {
  const float v = x[threadIdx.x];
  y[threadIdx.x] = 0.5f * v * (1 + erff(v * 0.70710678f));
}

__global__ void gelu_tanh(const float* x, float* y) {
  const float v = x[threadIdx.x];
  y[threadIdx.x] = 0.5f * v * (1 + tanhf(0.79788456f * (v + 0.044715f * v * v * v)));
}

__global__ void softmax(const float* x, float* y) {
  float largest = x[0], total = 0;
  for (int i = 1; i < 4; ++i) largest = fmaxf(largest, x[i]);
  for (int i = 0; i < 4; ++i) total += expf(x[i] - largest);
  y[threadIdx.x] = expf(x[threadIdx.x] - largest) / total;
}

__global__ void softmax_unshifted(const float* x, float* y) {
  float total = 0;
  for (int i = 0; i < 4; ++i) total += expf(x[i]);
  y[threadIdx.x] = expf(x[threadIdx.x]) / total;
}
