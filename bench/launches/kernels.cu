// Both kernels are launched as two CTAs of four threads.
constexpr int kWidth = 8;

__device__ int own() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void step(const float* h, const float* x, float* out) { out[own()] = tanhf(0.5f * h[own()] + x[own()]); }

__global__ void recur(const float* h, const float* x, float* out, const float* w) {
  float total = x[own()];
  for (int k = 0; k < kWidth; ++k) total += w[own() * kWidth + k] * h[k];
  out[own()] = tanhf(total);
}

void chain(const float* x, float* y, int count) {
  const float* h = x;
  for (int t = 0; t < count; ++t) {
    float* next = y;
    if (t + 1 < count) cudaMalloc(&next, kWidth * sizeof(float));
    step<<<2, 4>>>(h, x + t * kWidth, next);
    if (t > 0) cudaFree(const_cast<float*>(h));
    h = next;
  }
}

void rnn(const float* x, float* y, const float* w, int count) {
  for (int t = 0; t < count; ++t) recur<<<2, 4>>>(t > 0 ? y + (t - 1) * kWidth : x, x + t * kWidth, y + t * kWidth, w);
}

void slices(const float* x, float* y, int count) {
  cudaStream_t streams[2];
  for (cudaStream_t& stream : streams) cudaStreamCreate(&stream);
  for (int t = 0; t < count; ++t) step<<<2, 4, 0, streams[t % 2]>>>(x + t * kWidth, x, y + t * kWidth);
  cudaDeviceSynchronize();
}
