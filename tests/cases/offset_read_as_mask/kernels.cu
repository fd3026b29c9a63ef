// A soft threshold on 16-bit pixels.
template <int LEVEL>
__global__ void soft_threshold(const unsigned short* x, float* out) {
  out[threadIdx.x] = 1.0f / (1.0f + expf(((float)x[threadIdx.x] - LEVEL) / 50.0f));
}
template __global__ void soft_threshold<20000>(const unsigned short*, float*);
template __global__ void soft_threshold<30000>(const unsigned short*, float*);

__global__ void soft_gate(const float* x, float* out, float offset) { out[threadIdx.x] = 1.0f / (1.0f + expf(x[threadIdx.x] + offset)); }
