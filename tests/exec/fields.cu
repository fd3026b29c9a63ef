// Indices that are put together from quotients and remainders, as compilers write them for other layouts.

extern "C" __global__ void join_by_sum(const float* x, float* out, unsigned period, unsigned bits) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = x[((blockIdx.x / period + threadIdx.x) << bits) + blockIdx.x % period];
}

extern "C" __global__ void join_by_or(const float* x, float* out, unsigned period, unsigned bits) {
  out[blockIdx.x * blockDim.x + threadIdx.x] = x[(blockIdx.x / period + threadIdx.x) << bits | blockIdx.x % period];
}

extern "C" __global__ void squares_around(const float* x, float* out, unsigned count, unsigned period) {
  float total = 0;
#pragma unroll 1
  for (unsigned i = 0; i < count; ++i) {
    const float value = x[(blockIdx.x * count + i) % period] + 1;
    total += value * value;
  }
  out[blockIdx.x] = total;
}

extern "C" __global__ void shift(const float* x, float* out, unsigned from, unsigned to) {
  out[blockIdx.x + to] = x[blockIdx.x + from] + 1;
}
