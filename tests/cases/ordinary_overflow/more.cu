#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <mma.h>

constexpr int kRow = 64;

#define ELEMENTWISE(name, formula)                   \
  __global__ void name(const float* in, float* out) { \
    const float x = in[threadIdx.x];                 \
    out[threadIdx.x] = formula;                      \
  }
ELEMENTWISE(sigmoid, 1 / (1 + expf(-x)))
ELEMENTWISE(sigmoid_as_share, expf(x) / (1 + expf(x)))
ELEMENTWISE(tanh_of_library, tanhf(x))
ELEMENTWISE(tanh_as_ratio, (expf(2 * x) - 1) / (expf(2 * x) + 1))
ELEMENTWISE(tanh_by_sigmoid, 2 / (1 + expf(-2 * x)) - 1)
ELEMENTWISE(softplus, fmaxf(x, 0) + log1pf(expf(-fabsf(x))))
ELEMENTWISE(softplus_as_written, log1pf(expf(x)))

// The shift is the maximum of the first SEEN scores, and of FLOOR.
#ifndef SEEN
#define SEEN kRow
#endif
#ifndef FLOOR
#define FLOOR -INFINITY
#endif
__global__ void softmax(const float* x, float* out) {
  float shift = FLOOR, total = 0;
  for (int j = 0; j < SEEN; ++j) shift = fmaxf(shift, x[j]);
  for (int j = 0; j < kRow; ++j) total += __expf(x[j] - shift);
  out[threadIdx.x] = __expf(x[threadIdx.x] - shift) / total;
}

__global__ void deviation(const float* x, float* out) {
  float mean = 0, squares = 0;
  for (int j = 0; j < 8; ++j) mean += x[j] / 8;
  for (int j = 0; j < 8; ++j) squares += (x[j] - mean) * (x[j] - mean);
  *out = rsqrtf(squares / 8 + 1e-5f);
}
__global__ void deviation_in_one_pass(const float* x, float* out) {
  float sum = 0, squares = 0;
  for (int j = 0; j < 8; ++j) sum += x[j], squares += x[j] * x[j];
  *out = rsqrtf(squares / 8 - (sum / 8) * (sum / 8) + 1e-5f);
}

__global__ void length(const __half* x, __half* out) {
  float squares = 0;
  for (int j = 0; j < 8; ++j) squares += float(x[j]) * float(x[j]);
  *out = sqrtf(squares);
}
__global__ void length_in_half(const __half* x, __half* out) {
  __half squares = 0.0f;
  for (int j = 0; j < 8; ++j) squares = __hfma(x[j], x[j], squares);
  *out = sqrtf(float(squares));
}

__global__ void weighted(const __half* x, const __half* w, __half* out) {
  out[threadIdx.x] = float(x[threadIdx.x]) * float(w[threadIdx.x]) * float(w[0]) / 64;
}
__global__ void weighted_in_half(const __half* x, const __half* w, __half* out) {
  out[threadIdx.x] = x[threadIdx.x] * w[threadIdx.x] * w[0] * __half(1.0f / 64);
}

__global__ void total(const __nv_bfloat16* x, __nv_bfloat16* out, int n) {
  float sum = *out;
  for (int j = 0; j < n; ++j) sum += float(x[j]);
  *out = sum;
}
__global__ void total_rounded_each_turn(const __nv_bfloat16* x, __nv_bfloat16* out, int n) {
  __nv_bfloat16 sum = *out;
  for (int j = 0; j < n; ++j) sum = float(sum) + float(x[j]);
  *out = sum;
}
__global__ void total_of_halves(const __half* x, __half* out, int n) {
  float sum = *out;
  for (int j = 0; j < n; ++j) sum += float(x[j]);
  *out = sum;
}
__global__ void total_by_atomics(const __half* x, __half* out) { atomicAdd(out, x[blockIdx.x * blockDim.x + threadIdx.x]); }

template <class Sum>
__global__ void product(const __half* a, const __half* b, float* out, int depth) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) Sum sums[16 * 16];
  fragment<matrix_a, 16, 16, 16, __half, row_major> left;
  fragment<matrix_b, 16, 16, 16, __half, col_major> right;
  fragment<accumulator, 16, 16, 16, Sum> sum;
  fill_fragment(sum, Sum(0.0f));
  for (int k = 0; k < depth; k += 16) {
    load_matrix_sync(left, a + k, depth);
    load_matrix_sync(right, b + k, depth);
    mma_sync(sum, left, right, sum);
  }
  store_matrix_sync(sums, sum, 16, mem_row_major);
  __syncthreads();
  for (int i = threadIdx.x; i < 16 * 16; i += 32) out[i] = float(sums[i]);
}
template __global__ void product<float>(const __half*, const __half*, float*, int);
template __global__ void product<__half>(const __half*, const __half*, float*, int);

template <class Square>
__global__ void normalise(const __half* x, __half* out) {
  Square squares = Square(x[threadIdx.x]) * Square(x[threadIdx.x]);
  for (int step = 16; step > 0; step /= 2) squares += __shfl_xor_sync(~0U, squares, step);
  out[threadIdx.x] = float(x[threadIdx.x]) * rsqrtf(float(squares) / 32 + 1e-5f);
}
template __global__ void normalise<float>(const __half*, __half*);
template __global__ void normalise<__half>(const __half*, __half*);

ELEMENTWISE(softplus_in_two_forms, x > 95 ? x + log1pf(expf(-x)) : log1pf(expf(x)))

template <bool kOfShares>
__global__ void log_softmax(const float* x, float* out) {
  float shift = -INFINITY, total = 0;
  for (int j = 0; j < 4; ++j) shift = fmaxf(shift, x[j]);
  for (int j = 0; j < 4; ++j) total += expf(x[j] - shift);
  out[threadIdx.x] = kOfShares ? logf(expf(x[threadIdx.x] - shift) / total) : x[threadIdx.x] - shift - logf(total);
}
template __global__ void log_softmax<false>(const float*, float*);
template __global__ void log_softmax<true>(const float*, float*);

__global__ void saturation(const float* x, float* out) { *out = *x * *x / (1 + *x * *x); }
__global__ void saturation_in_half(const float* x, float* out) {
  const float square = __half(*x) * __half(*x);
  *out = square / (1 + square);
}
