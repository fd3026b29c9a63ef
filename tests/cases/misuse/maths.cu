// Functions at the edges of their domains.
#include <cmath>

__global__ void cube(const float* x, const int*, float* y, int form) {
  const float v = x[threadIdx.x];
  y[threadIdx.x] = form == 0 ? v * v * v : __powf(v, 3);
}

__global__ void remainder_by_infinity(const float* x, const int*, float* y, int form) {
  y[threadIdx.x] = form == 0 ? x[threadIdx.x] : fmodf(x[threadIdx.x], INFINITY);
}

// The last weight of an online softmax whose other keys may be masked.
__global__ void last_weight(const float* x, const int* keep, float* y, int form) {
  const float masked = form == 0 ? -1e30f : -INFINITY;
  float top = masked, sum = 0;
  for (int i = 0; i < 4; ++i) {
    const float score = i == 3 || keep[i] ? x[i] : masked, next = fmaxf(top, score);
    sum = sum * expf(top - next) + expf(score - next);
    top = next;
  }
  y[threadIdx.x] = expf(x[3] - top) / sum;
}
