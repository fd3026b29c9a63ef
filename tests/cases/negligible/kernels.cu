// Activations that switch to their limit past a threshold. A threshold of 0 stands for none.
__device__ float softplus(float x, float threshold) { return threshold != 0 && x > threshold ? x : log1pf(expf(x)); }

__global__ void softplus_past(const float* x, float* out, float threshold) {
  out[threadIdx.x] = softplus(x[threadIdx.x], threshold);
}

__global__ void mish_past(const float* x, float* out, float threshold) {
  out[threadIdx.x] = x[threadIdx.x] * tanhf(softplus(x[threadIdx.x], threshold));
}

// tanh(log(1 + e)) is n / (n + 2), with n = e (e + 2).
__global__ void mish_by_one_exponential(const float* x, float* out, float threshold) {
  const float v = x[threadIdx.x], e = __expf(v), n = e * e + 2 * e;
  out[threadIdx.x] = v > threshold ? v : v * n / (n + 2);
}

__global__ void softplus_cut_below(const float* x, float* out, float threshold) {
  out[threadIdx.x] = x[threadIdx.x] < -threshold ? 0 : softplus(x[threadIdx.x], threshold);
}
