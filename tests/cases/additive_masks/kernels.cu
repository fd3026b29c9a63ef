// Softmax and attention of one row to a CTA, under an additive mask that may hold -inf.
#include <cfloat>
#include <cmath>

constexpr int kTile = 16;
constexpr int kHead = 2;

enum Guard { NONE, ZERO_SHIFT, FINITE_START, SKIP };

__global__ void softmax(const float* x, const float* mask, float* y, int n) {
  x += blockIdx.x * n, mask += blockIdx.x * n, y += blockIdx.x * n;
  float top = -INFINITY;
  for (int i = 0; i < n; ++i) top = fmaxf(top, x[i] + mask[i]);
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += expf(x[i] + mask[i] - top);
  for (int i = 0; i < n; ++i) y[i] = expf(x[i] + mask[i] - top) / sum;
}

__device__ float shift_of(float top, int guard) { return guard == ZERO_SHIFT && top == -INFINITY ? 0 : top; }

// Each lane is online over its own keys, and then the lanes merge.
__global__ void softmax_online(const float* x, const float* mask, float* y, int n, int guard) {
  x += blockIdx.x * n, mask += blockIdx.x * n, y += blockIdx.x * n;
  float top = guard == FINITE_START ? -FLT_MAX : -INFINITY;
  float sum = 0;
  for (int i = threadIdx.x; i < n; i += blockDim.x) {
    const float score = x[i] + mask[i];
    if (guard == SKIP && score == -INFINITY) continue;
    const float next = fmaxf(top, score);
    sum = sum * expf(top - shift_of(next, guard)) + expf(score - shift_of(next, guard));
    top = next;
  }
  for (int distance = blockDim.x / 2; distance > 0; distance /= 2) {
    const float other_top = __shfl_xor_sync(~0U, top, distance);
    const float other_sum = __shfl_xor_sync(~0U, sum, distance);
    const float next = fmaxf(top, other_top);
    sum = sum * expf(top - shift_of(next, guard)) + other_sum * expf(other_top - shift_of(next, guard));
    top = next;
  }
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = expf(x[i] + mask[i] - top) / sum;
}

__device__ float score_of(const float* q, const float* k, const float* mask, int n, int key) {
  float dot = 0;
  for (int d = 0; d < kHead; ++d) dot += q[blockIdx.x * kHead + d] * k[key * kHead + d];
  return dot * 0.125f + mask[blockIdx.x * n + key];
}

// With `zeros`, a row that is all masked gives 0, and otherwise NaN.
__global__ void attention(const float* q, const float* k, const float* v, const float* mask, float* y, int n, bool zeros) {
  float top = -INFINITY;
  for (int i = 0; i < n; ++i) top = fmaxf(top, score_of(q, k, mask, n, i));
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += expf(score_of(q, k, mask, n, i) - top);
  float out = 0;
  for (int i = 0; i < n; ++i) out += expf(score_of(q, k, mask, n, i) - top) / sum * v[i * kHead + threadIdx.x];
  y[blockIdx.x * kHead + threadIdx.x] = zeros && top == -INFINITY ? 0 : out;
}

__global__ void flash(const float* q, const float* k, const float* v, const float* mask, float* y, int n, bool zeros,
                      int guard) {
  constexpr float kLog2e = 1.4426950408889634f;
  float top = guard == FINITE_START ? -FLT_MAX : -INFINITY;
  float sum = 0;
  float out = 0;
  for (int first = 0; first < n; first += kTile) {
    float scores[kTile];
    float tile_top = -INFINITY;
    for (int i = 0; i < kTile; ++i) tile_top = fmaxf(tile_top, scores[i] = score_of(q, k, mask, n, first + i));
    if (guard == SKIP && tile_top == -INFINITY) continue;
    const float next = fmaxf(top, tile_top);
    const float shift = shift_of(next, guard);
    const float rescale = exp2f((top - shift) * kLog2e);
    sum *= rescale;
    out *= rescale;
    for (int i = 0; i < kTile; ++i) {
      const float weight = exp2f((scores[i] - shift) * kLog2e);
      sum += weight;
      out += weight * v[(first + i) * kHead + threadIdx.x];
    }
    top = next;
  }
  y[blockIdx.x * kHead + threadIdx.x] = out * (zeros && sum == 0 ? 1 : 1 / sum);
}
