__global__ void scale(const float* x, float* out, float by, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) out[i] = by * x[i];
}

__global__ void keep_positive(const float* x, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (x[i] > 0) out[i] = x[i];
}

__global__ void clear_the_rest(const float* x, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (x[i] <= 0) out[i] = 0;
}

__global__ void rows(const float* x, float* out, int pitch) { out[blockIdx.x * pitch + threadIdx.x] = x[threadIdx.x]; }
