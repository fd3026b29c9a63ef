// Layers of a transformer, each as a plain function and as a kernel.
#include <algorithm>
#include <cmath>
#include <vector>

template <class Join>
__device__ float across_warp(float value, Join join) {
  for (int step = 16; step > 0; step /= 2) value = join(value, __shfl_xor_sync(~0U, value, step));
  return value;
}
__device__ float warp_sum(float value) {
  return across_warp(value, [](float a, float b) { return a + b; });
}
__device__ float warp_max(float value) {
  return across_warp(value, [](float a, float b) { return fmaxf(a, b); });
}

void silu_cpu(float* y, const float* x, int count) {
  for (int i = 0; i < count; ++i) y[i] = x[i] / (1 + std::exp(-x[i]));
}
__global__ void silu(float* y, const float* x, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) y[i] = x[i] * (1 / (1 + __expf(-x[i])));
}

void gemm_cpu(float* c, const float* a, const float* b, int n) {
  std::fill(c, c + n * n, 0.0F);
  for (int i = 0; i < n; ++i) {
    for (int k = 0; k < n; ++k) {
      for (int j = 0; j < n; ++j) c[i * n + j] += a[i * n + k] * b[k * n + j];
    }
  }
}
__global__ void gemm(float* c, const float* a, const float* b, int n) {
  __shared__ float left[16][16];
  __shared__ float right[16][16];
  const int row = blockIdx.y * 16 + threadIdx.y;
  const int column = blockIdx.x * 16 + threadIdx.x;
  float sum = 0;
  for (int tile = 0; tile < n; tile += 16) {
    left[threadIdx.y][threadIdx.x] = a[row * n + tile + threadIdx.x];
    right[threadIdx.y][threadIdx.x] = b[(tile + threadIdx.y) * n + column];
    __syncthreads();
    for (int k = 0; k < 16; ++k) sum += left[threadIdx.y][k] * right[k][threadIdx.x];
    __syncthreads();
  }
  c[row * n + column] = sum;
}

void softmax_cpu(float* y, const float* x, int rows, int width) {
  for (int row = 0; row < rows; ++row, x += width, y += width) {
    const float most = *std::max_element(x, x + width);
    double sum = 0;
    for (int j = 0; j < width; ++j) sum += y[j] = std::exp(x[j] - most);
    for (int j = 0; j < width; ++j) y[j] /= sum;
  }
}
__global__ void softmax(float* y, const float* x, int, int width) {
  x += blockIdx.x * width;
  y += blockIdx.x * width;
  float most = -INFINITY;
  for (int j = threadIdx.x; j < width; j += 32) most = fmaxf(most, x[j]);
  most = warp_max(most);
  float sum = 0;
  for (int j = threadIdx.x; j < width; j += 32) sum += expf(x[j] - most);
  sum = warp_sum(sum);
  for (int j = threadIdx.x; j < width; j += 32) y[j] = expf(x[j] - most) / sum;
}

void rms_norm_backward_cpu(float* dx, float* dw, const float* dy, const float* x, const float* w, const float* scale,
                           int rows, int width) {
  for (int row = 0; row < rows; ++row, dx += width, dy += width, x += width) {
    float dot = 0;
    for (int j = 0; j < width; ++j) dot += dy[j] * w[j] * x[j];
    for (int j = 0; j < width; ++j) {
      dx[j] = scale[row] * (dy[j] * w[j] - x[j] * scale[row] * scale[row] * dot / width);
      dw[j] += dy[j] * x[j] * scale[row];
    }
  }
}
__global__ void rms_norm_backward(float* dx, float* dw, const float* dy, const float* x, const float* w,
                                  const float* scale, int rows, int width) {
  const int start = blockIdx.x * width;
  const float s = scale[blockIdx.x];
  float dot = 0;
  for (int j = threadIdx.x; j < width; j += 32) dot += dy[start + j] * w[j] * x[start + j];
  dot = warp_sum(dot);
  for (int j = threadIdx.x; j < width; j += 32) {
    dx[start + j] = s * (dy[start + j] * w[j] - x[start + j] * s * s * dot / width);
  }
  // The first CTAs also take a column for each thread.
  const int column = blockIdx.x * 32 + threadIdx.x;
  if (column >= width) return;
  float sum = 0;
  for (int row = 0; row < rows; ++row) sum += dy[row * width + column] * x[row * width + column] * scale[row];
  dw[column] += sum;
}

void embedding_backward_cpu(float* table, const float* dy, const int* ids, int tokens, int width) {
  for (int token = 0; token < tokens; ++token) {
    for (int j = 0; j < width; ++j) table[ids[token] * width + j] += dy[token * width + j];
  }
}
__global__ void embedding_backward(float* table, const float* dy, const int* ids, int, int width) {
  atomicAdd(&table[ids[blockIdx.x] * width + threadIdx.x], dy[blockIdx.x * width + threadIdx.x]);
}

// Causal, with heads of 64.
void attention_cpu(float* y, const float* q, const float* k, const float* v, int heads, int length) {
  for (int row = 0; row < heads * length; row += length) {
    for (int t = 0; t < length; ++t) {
      std::vector<float> weights(t + 1);
      float sum = 0;
      for (int s = 0; s <= t; ++s) {
        float score = 0;
        for (int d = 0; d < 64; ++d) score += q[(row + t) * 64 + d] * k[(row + s) * 64 + d];
        sum += weights[s] = std::exp(score / 8);
      }
      for (int d = 0; d < 64; ++d) {
        float mix = 0;
        for (int s = 0; s <= t; ++s) mix += weights[s] * v[(row + s) * 64 + d];
        y[(row + t) * 64 + d] = mix / sum;
      }
    }
  }
}
__global__ void attention(float* y, const float* q, const float* k, const float* v, int, int length) {
  const int row = blockIdx.y * length;
  const int own = (row + blockIdx.x) * 64;
  float sum = 0;
  float mix = 0;
  for (int s = 0; s <= blockIdx.x; ++s) {
    float score = 0;
    for (int d = 0; d < 64; ++d) score += q[own + d] * k[(row + s) * 64 + d];
    const float weight = expf(score / 8);
    sum += weight;
    mix += weight * v[(row + s) * 64 + threadIdx.x];
  }
  y[own + threadIdx.x] = mix / sum;
}
