__constant__ float taps[5];

__global__ void filter(const float* x, float* out) {
  float s = 0.0f;
  for (int j = 0; j < 5; ++j) s += taps[j] * x[threadIdx.x + j];
  out[threadIdx.x] = s;
}
