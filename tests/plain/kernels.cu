#include <cuda_fp16.h>

__global__ void below_largest(float* y, const float* x, float a, int n) {
  const float* row = x + blockIdx.x * n;
  float most = row[0];
  for (int j = 1; j < n; ++j) most = fmaxf(most, row[j]);
  y[blockIdx.x * n + threadIdx.x] = a * row[threadIdx.x] - most;
}

__global__ void sum_of_sizes(float* sum, const float* x, int n, bool is_whole) {
  float total = 0;
  for (int i = 0; i < n; ++i) total += is_whole ? abs(static_cast<int>(x[i])) : fabsf(x[i]);
  *sum = total;
}

__host__ __device__ float factor() {
#ifdef __CUDA_ARCH__
  return 3;
#else
  return 2;
#endif
}

__global__ void scale(__half* y, const __half* x, bool is_two) {
  y[threadIdx.x] = __float2half((is_two ? 2 : factor()) * __half2float(x[threadIdx.x]));
}

template <class T>
void scale_cpu(T* y, const T* x, int n) {
  for (int i = 0; i < n; ++i) y[i] = T(factor() * static_cast<float>(x[i]));
}

void touches_and_launches(float* y, const float* x) {
  y[0] = x[0];
  below_largest<<<1, 1>>>(y, x, 1, 1);
}
