// Large negative constants that look like masks, and are not.

template <int kTime>
__global__ void decay(const float* age, const float* x, float* out) {
  out[threadIdx.x] = x[threadIdx.x] * expf(-age[threadIdx.x] / kTime);
}
template __global__ void decay<10000>(const float*, const float*, float*);
template __global__ void decay<20000>(const float*, const float*, float*);

// The constant masks y, and also clamps x.
__global__ void masked_plus_clamped(const float* x, const float* y, float* out) {
  const float a = x[threadIdx.x];
  const float b = y[threadIdx.x];
  out[threadIdx.x] = b * expf(a) / (expf(a) + expf(b - 10000.0f)) + fmaxf(a, -10000.0f);
}

__global__ void add(const float* x, const float* y, float* out) { out[threadIdx.x] = x[threadIdx.x] + y[threadIdx.x]; }
