// Kernels that make nvcc emit much of its repertoire.
#include <cuda_fp16.h>
#include <mma.h>

#include <cassert>
#include <cstdio>
#include <cub/block/block_reduce.cuh>

struct Mixed {
  char tag;
  double weight;
  short parts[3];
};

__device__ int numbers[] = {1, 2, 3};
__device__ int* second = numbers + 1;
__device__ __noinline__ int fibonacci(int n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ __noinline__ Mixed scaled(Mixed mixed, int at) {
  mixed.weight *= mixed.parts[at];
  return mixed;
}
__device__ int (*choices[])(int) = {fibonacci, nullptr};

__global__ void calls(int* out, const __grid_constant__ Mixed mixed) {
  assert(out != nullptr);
  printf("%d %f\n", fibonacci(*second), scaled(mixed, out[1]).weight);
  *out = choices[out[2]](out[3]);
}

__global__ void library(float* x) {
  __shared__ cub::BlockReduce<float, 64>::TempStorage storage;
  x[0] = cub::BlockReduce<float, 64>(storage).Sum(sinf(x[threadIdx.x]) + powf(x[1], x[2]));
}

__global__ void tensor_cores(const half* a, float* c) {
  using namespace nvcuda::wmma;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sum;
  fill_fragment(sum, 0.0f);
  load_matrix_sync(left, a, 16);
  load_matrix_sync(right, a, 16);
  mma_sync(sum, left, right, sum);
  store_matrix_sync(c, sum, 16, mem_row_major);
}

__global__ void exponentials(float* x, int n) {
  x[0] = 1 / (1 + expf(-x[1]));
  x[2] = -expf(x[3]);
  const float hoisted = x[4];
  for (int i = 0; i < n; ++i) x[5 + i] += expf(hoisted) - expf(x[i]);
}

template <class T>
__global__ void quotients(T* x) {
  x[0] = x[1] / 3;
  x[2] = x[3] / 7;
  x[4] = x[5] / 14;
  x[6] = x[7] % 768;
}
template __global__ void quotients(short*);
template __global__ void quotients(unsigned short*);
template __global__ void quotients(int*);
template __global__ void quotients(unsigned*);
template __global__ void quotients(long*);
template __global__ void quotients(unsigned long*);
