// The kernels of this folder's tests.
#include <assert.h>

constexpr unsigned kAll = 0xffffffffU;

__device__ int global_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

__global__ void copy(const float* x, float* out, int n) {
  if (global_index() < n) out[global_index()] = x[global_index()];
}

// Order.

__global__ void read_then_overwritten(const float* x, float* out, int use) {
  __shared__ volatile float staged[32];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  const float neighbour = staged[threadIdx.x ^ 1];
  staged[threadIdx.x] = 0;
  out[threadIdx.x] = use ? neighbour : 0;
}

__global__ void swap_in_halves(const float* x, float* out, int partner) {
  __shared__ float staged[32];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncwarp(threadIdx.x < 16 ? 0xffffU : 0xffff0000U);
  out[threadIdx.x] = staged[threadIdx.x ^ partner];
}

__global__ void shuffle_as_barrier(const float* x, float* out) {
  __shared__ volatile float staged[32];
  staged[threadIdx.x] = x[threadIdx.x];
  const float first = __shfl_sync(kAll, x[threadIdx.x], 0);
  out[threadIdx.x] = first + staged[threadIdx.x ^ 1];
}

__global__ void store_one_value_two_ways(const float* x, volatile float* out) {
  if (threadIdx.x == 0) *out = x[0] * (x[1] + x[2]);
  if (threadIdx.x == 1) *out = x[0] * x[1] + x[0] * x[2];
}

__global__ void store_twice(volatile float* out) {
  *out = 0;
  *out = 5;
}

__global__ void zero_then_count(int* count) {
  if (threadIdx.x == 0) *count = 0;
  __syncthreads();
  atomicAdd(count, 1);
}

__global__ void add_or_max(int* out, int mixed) {
  if (mixed && threadIdx.x == 0) {
    atomicMax(out, 3);
  } else {
    atomicAdd(out, 1);
  }
}

__global__ void count_within_cta(int* out) { atomicAdd_block(out, 1); }

__global__ void take_ticket(int* counter, int* out) { out[global_index()] = atomicAdd(counter, 1); }

__global__ void skip_masked_tiles(const float* x, const float* mask, float* out, int second_barrier) {
  __shared__ float tile[64];
  float sum = 0;
  for (int k = 0; k < 3; ++k) {
    if (mask[k] <= 0) continue;
    tile[threadIdx.x] = x[64 * k + threadIdx.x];
    __syncthreads();
    sum += tile[63 - threadIdx.x];
    if (second_barrier) __syncthreads();
  }
  out[threadIdx.x] = sum;
}

__global__ void shuffle_if_positive(const float* x, float* out) {
  float v = x[threadIdx.x];
  if (v > 0) v += __shfl_xor_sync(kAll, v, 1);
  __syncthreads();
  out[threadIdx.x] = v;
}

// Paths.

__global__ void overrun_if_large(const float* x, float* out) {
  const float v = x[threadIdx.x];
  if (v * v > 100) out[threadIdx.x + 32] = v;
}

__global__ void first_negative_by_break(const float* x, int* out, int n) {
  int k = 0;
  for (; k < n; ++k) {
    if (x[k] < 0) break;
  }
  *out = k;
}

__global__ void first_negative_backwards(const float* x, int* out, int n) {
  int first = n;
  for (int k = n - 1; k >= 0; --k) first = x[k] < 0 ? k : first;
  *out = first;
}

__global__ void asserting_copy(const float* x, float* out) {
  assert(x[threadIdx.x] >= 0);
  out[threadIdx.x] = x[threadIdx.x];
}

__global__ void stride_forever(const float* x, float* out, int n, int stride) {
  float sum = 0;
#pragma unroll 1
  for (int i = 0; i < n; i += stride) sum += x[i];
  *out = sum;
}

__global__ void count_forever(volatile unsigned* out, unsigned odd) {
  for (unsigned i = 0; i != odd; i += 2) *out = i;
}

__global__ void sample_texture(cudaTextureObject_t texture, float* out) { *out = tex1Dfetch<float>(texture, 0); }

__global__ void pick_by_product(const float* x, float* out, int n, float fraction) { *out = x[(int)(n * fraction)]; }

__global__ void pick(const float* x, float* out, int index) { *out = x[index]; }

// Grids.

__global__ void copy_persistently(const float* x, float* out, int tiles) {
  for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x)
    out[tile * 32 + threadIdx.x] = x[tile * 32 + threadIdx.x];
}

__global__ void product(const float* a, const float* b, float* c, int n, int k) {
  const int row = global_index() / n, col = global_index() % n;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[i * n + col];
  c[row * n + col] = sum;
}

// Tiles of 8 x 8 in groups of four rows, with k split among gridDim.y CTAs.
__global__ void product_grouped_split(const float* a, const float* b, float* c, int n, int k) {
  const int tiles = n / 8, group = blockIdx.x / (4 * tiles), rows = min(tiles - 4 * group, 4);
  const int within = blockIdx.x % (4 * tiles);
  const int row = (4 * group + within % rows) * 8 + threadIdx.x / 8, col = within / rows * 8 + threadIdx.x % 8;
  float sum = 0;
  for (int i = blockIdx.y; i < k; i += gridDim.y) sum += a[row * k + i] * b[i * n + col];
  atomicAdd(&c[row * n + col], sum);
}

__global__ void copy_skewed_vectors(const float* x, float4* out) {
  out[blockIdx.x] = *(const float4*)(x + 6 * blockIdx.x);
}

// No two CTAs are alike, and each takes a while.
__global__ void swap_slowly(const float* x, float* out, unsigned* hashes, int synchronises) {
  __shared__ volatile float staged[1024];
  unsigned hash = threadIdx.x;
  for (int i = 0; i < 8000 + blockIdx.x; ++i) hash = (hash >> 3) * 31 + i;
  hashes[global_index()] = hash;
  staged[threadIdx.x] = x[global_index()];
  if (synchronises) __syncwarp();
  out[global_index()] = staged[threadIdx.x ^ 1];
}

__global__ void copy_but_one(const float* x, float* out, int odd_cta) {
  out[global_index()] = x[blockIdx.x == odd_cta && threadIdx.x % 2 ? 0 : global_index()];
}

__global__ void extremum_in_turn(const float* x, float* out, int count, int least) {
  for (int i = 0; i < count; ++i) *out = least ? fminf(*out, x[i]) : fmaxf(*out, x[i]);
}

// With `strict`, a zero takes the way of negative numbers, and wins against everything.
__global__ void extremum_by_sign(const float* x, float* out, int least, int strict) {
  const float value = x[global_index()];
  if (strict ? value > 0 : !signbit(value)) {
    least ? atomicMin((int*)out, __float_as_int(value)) : atomicMax((int*)out, __float_as_int(value));
  } else {
    least ? atomicMax((unsigned*)out, __float_as_uint(value)) : atomicMin((unsigned*)out, __float_as_uint(value));
  }
}

// The product is -0 where x is negative and y is 0.
__global__ void greatest_product(const float* x, const float* y, float* out, int count) {
  for (int i = 0; i < count; ++i) *out = fmaxf(*out, x[i] * y[i]);
}

__global__ void greatest_product_by_value(const float* x, const float* y, float* out) {
  const float value = x[global_index()] * y[global_index()];
  value >= 0 ? atomicMax((int*)out, __float_as_int(value)) : atomicMin((unsigned*)out, __float_as_uint(value));
}

__global__ void greatest_product_by_bits(const float* x, const float* y, float* out) {
  const int bits = __float_as_int(x[global_index()] * y[global_index()]);
  bits >= 0 ? atomicMax((int*)out, bits) : atomicMin((unsigned*)out, bits);
}

__global__ void set_or_clear(unsigned* word) {
  const unsigned bit = 1U << global_index();
  global_index() % 2 ? atomicOr(word, bit) : atomicAnd(word, ~bit);
}

// The CTA that ends last overwrites what the others have raced on.
__global__ void race_and_repair(float* out, unsigned* hashes, unsigned* left) {
  unsigned hash = threadIdx.x;
  for (int i = 0; i < 8000 + blockIdx.x; ++i) hash = (hash >> 3) * 31 + i;
  hashes[global_index()] = hash;
  if (blockIdx.x == 0) *out = threadIdx.x;
  __threadfence();
  __syncthreads();
  if (threadIdx.x != 0 || atomicDec(left, ~0U) != 1) return;
  __threadfence();
  *out = 1;
}
