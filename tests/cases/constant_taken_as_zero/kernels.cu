__constant__ float taps[5];  // the host fills it with cudaMemcpyToSymbol

__global__ void filter(const float* x, float* out) {
  float s = 0.0f;
  for (int j = 0; j < 5; ++j) s += taps[j] * x[threadIdx.x + j];
  out[threadIdx.x] = s;
}

__global__ void filter_flipped_and_short(const float* x, float* out) {
  float s = 0.0f;
  for (int j = 0; j < 4; ++j) s += taps[4 - j] * x[threadIdx.x + j];
  out[threadIdx.x] = s;
}

__global__ void filter_backwards(const float* x, float* out) {
  float s = 0.0f;
#pragma unroll 1
  for (int j = 4; j >= 0; --j) s += taps[j] * x[threadIdx.x + j];
  out[threadIdx.x] = s;
}

__constant__ float zeros[4] = {0};
__constant__ int shift;
__device__ float table[4];

__global__ void copy(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x]; }
__global__ void add_zeros(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x] + zeros[threadIdx.x]; }
__global__ void add_table(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x] + table[threadIdx.x]; }
__global__ void shifted(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x + shift]; }

void four_taps(const float* x, float* out) {
  const float first[4] = {1};
  cudaMemcpyToSymbol(taps, first, sizeof first);
  filter<<<1, 4>>>(x, out);
}

void five_taps(const float* x, float* out) {
  const float all[5] = {1};
  cudaMemcpyToSymbol(taps, all, sizeof all);
  filter<<<1, 4>>>(x, out);
}
