// Kernels to bound, and planted numerical faults. All take two inputs of `kN` elements, or of `kN` rows of `kD`.
//
// `fault` switches a fault on that changes nothing over the reals, unless it is a lost epsilon.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include <cmath>

constexpr int kN = 32;
constexpr int kD = 8;
constexpr float kEps = 1e-5f;

#define KERNEL(name) extern "C" __global__ void name(const float* x, const float* w, float* y, int fault)
#define ELEMENTWISE(name, value)                        \
  KERNEL(name) {                                        \
    const float a = x[threadIdx.x], b = w[threadIdx.x]; \
    y[threadIdx.x] = value;                             \
  }

__device__ float as_half(float value) { return __half2float(__float2half(value)); }
__device__ float as_brain(float value) { return __bfloat162float(__float2bfloat16(value)); }

__device__ float warp_sum(float value) {
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(~0U, value, step);
  return value;
}

__device__ float warp_max(float value) {
  for (int step = 16; step > 0; step /= 2) value = fmaxf(value, __shfl_xor_sync(~0U, value, step));
  return value;
}

ELEMENTWISE(axpy, 2.5f * a + b)
ELEMENTWISE(polynomial, ((0.25f * a + 0.5f) * a + 1) * a + b)
ELEMENTWISE(sigmoid, fault ? expf(a) / (1 + expf(a)) : 1 / (1 + expf(-a)))
ELEMENTWISE(swiglu, a / (1 + __expf(-a)) * b)
ELEMENTWISE(gelu, 0.5f * a * (1 + erff(a * 0.70710678f)))
ELEMENTWISE(gelu_tanh, 0.5f * a * (1 + tanhf(0.79788456f * (a + 0.044715f * a * a * a))))
ELEMENTWISE(leaky_relu, a + b > 0 ? a + b : 0.125f * (a + b))
ELEMENTWISE(softplus, fault ? log1pf(expf(a)) : fmaxf(a, 0) + log1pf(expf(-fabsf(a))))
ELEMENTWISE(tangent, fault ? (expf(2 * a) - 1) / (expf(2 * a) + 1) : tanhf(a))
ELEMENTWISE(rotary, a* cosf(b) - x[threadIdx.x ^ 1] * sinf(b))
ELEMENTWISE(half_product, __half2float(__hfma(__float2half(a), __float2half(b), __float2half(1.0f))))
ELEMENTWISE(fp8_cast, float(__nv_fp8_e4m3(a* b)))
ELEMENTWISE(scaled_product, fault ? as_half(a* b) * 0x1p-8f : as_half(a* b * 0x1p-8f))
ELEMENTWISE(residual, fault ? as_brain(a + b) - b : (a + b) - b)
ELEMENTWISE(squares, fault ? a* a - b* b : (a - b) * (a + b))

KERNEL(sum_in_order) {
  float sum = 0;
  for (int i = 0; i < kN; ++i) sum = fault ? as_half(sum + x[i]) : sum + x[i];
  y[threadIdx.x] = sum;
}

KERNEL(sum_by_warp) { y[threadIdx.x] = warp_sum(x[threadIdx.x]); }

KERNEL(sum_by_atomics) { atomicAdd(y, x[threadIdx.x]); }

KERNEL(nested_sum) {
  float own = 0;
  for (int d = 0; d < kD; ++d) own += x[threadIdx.x * kD + d];
  y[threadIdx.x] = warp_sum(own * own);
}

KERNEL(dot) {
  float sum = 0;
  for (int i = 0; i < kN; ++i) sum = fault ? as_brain(fmaf(x[i], w[i], sum)) : fmaf(x[i], w[i], sum);
  y[threadIdx.x] = sum;
}

KERNEL(scan) {
  float sum = x[threadIdx.x];
  for (int step = 1; step < kN; step *= 2) {
    const float before = __shfl_up_sync(~0U, sum, step);
    if (threadIdx.x >= step) sum = fault ? as_half(sum + before) : sum + before;
  }
  y[threadIdx.x] = sum;
}

KERNEL(recurrence) {
  float state = 0;
  for (int i = 0; i <= threadIdx.x; ++i) state = state * expf(-fabsf(w[i])) + x[i];
  y[threadIdx.x] = state;
}

KERNEL(matmul) {
  __half narrow = 0;
  float sum = 0;
  for (int k = 0; k < kN; ++k) {
    const __half a = __float2half(x[threadIdx.x / 4 * kN + k]), b = __float2half(w[k * 4 + threadIdx.x % 4]);
    narrow = __hfma(a, b, narrow);
    sum += __half2float(a) * __half2float(b);
  }
  y[threadIdx.x] = fault ? __half2float(narrow) : sum;
}

template <class Sum>
__device__ void on_tensor_cores(const float* x, const float* w, float* y) {
  namespace wmma = nvcuda::wmma;
  __shared__ __align__(32) __half a[256], b[256];
  __shared__ __align__(32) Sum c[256];
  for (int i = threadIdx.x; i < 256; i += 32) a[i] = __float2half(x[i]), b[i] = __float2half(w[i]);
  __syncthreads();
  wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> left;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> right;
  wmma::fragment<wmma::accumulator, 16, 16, 16, Sum> sums;
  wmma::fill_fragment(sums, Sum(0.0f));
  wmma::load_matrix_sync(left, a, 16);
  wmma::load_matrix_sync(right, b, 16);
  wmma::mma_sync(sums, left, right, sums);
  wmma::store_matrix_sync(c, sums, 16, wmma::mem_row_major);
  __syncthreads();
  y[threadIdx.x] = float(c[threadIdx.x]);
}

KERNEL(tensor_cores) { fault ? on_tensor_cores<__half>(x, w, y) : on_tensor_cores<float>(x, w, y); }

KERNEL(softmax) {
  const float weight = expf(x[threadIdx.x] - (fault ? 0 : warp_max(x[threadIdx.x])));
  y[threadIdx.x] = weight / warp_sum(weight);
}

KERNEL(online_softmax) {
  float top = -INFINITY, sum = 0;
  for (int i = 0; i < kN; ++i) {
    const float next = fmaxf(top, x[i]);
    sum = sum * expf(top - next) + expf(x[i] - next);
    top = next;
  }
  y[threadIdx.x] = expf(x[threadIdx.x] - top) / sum;
}

KERNEL(log_sum_exp) {
  const float top = fault ? 0 : warp_max(x[threadIdx.x]);
  y[threadIdx.x] = top + logf(warp_sum(expf(x[threadIdx.x] - top)));
}

KERNEL(rms_norm) {
  const float a = x[threadIdx.x];
  const float mean_square = warp_sum(fault == 2 ? as_half(a * a) : a * a) / kN;
  y[threadIdx.x] = a * rsqrtf(mean_square + (fault == 1 ? 0 : kEps)) * w[threadIdx.x];
}

KERNEL(l2_norm) {
  const float a = x[threadIdx.x];
  y[threadIdx.x] = a / (sqrtf(warp_sum(a * a)) + (fault ? 0 : kEps));
}

__device__ float variance_of(float a, float mean, int fault) {
  return fault ? warp_sum(a * a) / kN - mean * mean : warp_sum((a - mean) * (a - mean)) / kN;
}

KERNEL(variance) { y[threadIdx.x] = variance_of(x[threadIdx.x], warp_sum(x[threadIdx.x]) / kN, fault); }

KERNEL(layer_norm) {
  const float a = x[threadIdx.x], mean = warp_sum(a) / kN;
  y[threadIdx.x] = (a - mean) * rsqrtf(variance_of(a, mean, fault) + kEps);
}

// The first row of x is the query, x holds the keys, and w the values.
KERNEL(attention) {
  float score = 0;
  for (int d = 0; d < kD; ++d) score += x[d] * x[threadIdx.x * kD + d];
  score = (fault == 2 ? as_half(score) : score) * 0.25f;
  const float weight = expf(score - (fault == 1 ? 0 : warp_max(score)));
  y[threadIdx.x] = warp_sum(weight * w[threadIdx.x]) / warp_sum(weight);
}

KERNEL(flash_attention) {
  float top = -INFINITY, sum = 0, out = 0;
  for (int first = 0; first < kN; first += 8) {
    float scores[8] = {}, next = top;
    for (int i = 0; i < 8; ++i) {
      for (int d = 0; d < kD; ++d) scores[i] += x[d] * x[(first + i) * kD + d];
      next = fmaxf(next, scores[i]);
    }
    const float rescale = exp2f((top - next) * 0.25f);
    sum *= rescale, out *= rescale, top = next;
    for (int i = 0; i < 8; ++i) {
      const float weight = exp2f((scores[i] - top) * 0.25f);
      sum += weight;
      out += as_half(weight) * w[first + i];
    }
  }
  y[threadIdx.x] = out / sum;
}
