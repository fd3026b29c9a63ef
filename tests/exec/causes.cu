// Faulty kernels whose reports must lead to the line to change. A comment names each line that a test looks for.
#include <cuda_pipeline.h>

#include <cassert>

__device__ float fetch(const float* from) { return __ldg(from); }  // fetch

__device__ float fetch_row(const float* x, int row) { return fetch(x + 2 * row); }  // fetch_row

__device__ __noinline__ float fetch_apart(const float* x, int row) { return fetch_row(x, row); }  // fetch_apart

__global__ void two_calls(const float* x, float* out, int first, int second, int third) {
  float sum = fetch_row(x, first);  // first call
  sum += fetch_row(x, second);      // second call
  sum += fetch_apart(x, third);     // third call
  out[threadIdx.x] = sum;
}

__device__ void meet() { __syncthreads(); }

__global__ void uneven_turns(const float* x, float* out, int turns) {
  __shared__ float total;
  float sum = 0;
#pragma unroll 1
  for (int turn = threadIdx.x / 32; turn < turns; turn += 2) {
    sum += x[turn];
    meet();  // in the loop
  }
  meet();  // after the loop
  if (threadIdx.x == 0) total = sum;
  meet();
  out[threadIdx.x] = total;
}

__global__ void barrier_in_branch(const float* x, float* out, int threads) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  if (threadIdx.x < threads) {
    __syncthreads();  // in the branch
    out[threadIdx.x] = tile[63 - threadIdx.x];
  }
}

__global__ void leaves_early(const float* x, float* out, int threads) {
  __shared__ float tile[64];
  if (threadIdx.x >= threads) return;
  tile[threadIdx.x] = x[threadIdx.x];
  __syncthreads();  // after the return
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void barrier_if_positive(const float* x, float* out) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  if (x[threadIdx.x] > 0) {
    __syncthreads();  // under data
    out[threadIdx.x] = tile[63 - threadIdx.x];
  }
}

__global__ void races_then_leaves(const float* x, float* out, int threads) {
  __shared__ float tile[64];
  tile[threadIdx.x] = x[threadIdx.x];
  out[threadIdx.x] = tile[63 - threadIdx.x];
  if (threadIdx.x >= threads) return;
  __syncthreads();
  tile[threadIdx.x] = 0;
}

__global__ void shuffle_or_barrier(const float* x, float* out) {
  float value = x[threadIdx.x];
  if (threadIdx.x < 16) {
    value = __shfl_xor_sync(~0U, value, 1);
  } else {
    __syncthreads();  // beside the shuffle
  }
  out[threadIdx.x] = value;
}

__global__ void unset_tail(const float* x, float* out, int n) {
  float value;
  if (threadIdx.x < n) value = fetch(x + threadIdx.x);  // the assignment
  out[threadIdx.x] = value;                             // the store
}

__global__ void unset_through_memory(const float* x, float* out, int n) {
  __shared__ float tile[64];
  float value;
  if (threadIdx.x < n) value = x[threadIdx.x];
  tile[threadIdx.x] = value;  // the first store
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__global__ void copy_without_wait(const float* x, float* out) {
  __shared__ float tile[64];
  __pipeline_memcpy_async(&tile[threadIdx.x], &x[threadIdx.x], 4);  // the copy
  __pipeline_commit();
  __syncthreads();
  out[threadIdx.x] = tile[63 - threadIdx.x];
}

__device__ float fetch_checked(const float* x, int i) {
  assert(i >= 0);
  assert(i < 40 && "past the end");  // the assert
  return x[i];
}

__global__ void asserts(const float* x, float* out) {
  out[threadIdx.x] = fetch_checked(x, threadIdx.x);  // the checked call
}
