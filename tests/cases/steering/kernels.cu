// Barriers, warp syncs and flags under branches on data.

constexpr int kTile = 64;

// Sums the reversed tiles that `keep` chooses. Without `kWaitForReaders` the next tile overwrites one that is in use.
template <bool kWaitForReaders>
__global__ void sum_kept_tiles(const float* x, const float* keep, float* out, int tiles) {
  __shared__ float tile[kTile];
  const int t = threadIdx.x;
  float sum = 0;
  for (int k = 0; k < tiles; ++k) {
    if (keep[k] <= 0) continue;
    tile[t] = x[k * kTile + t];
    __syncthreads();
    sum += tile[kTile - 1 - t];
    if (kWaitForReaders) __syncthreads();
  }
  out[t] = sum;
}
template __global__ void sum_kept_tiles<true>(const float*, const float*, float*, int);
template __global__ void sum_kept_tiles<false>(const float*, const float*, float*, int);

__global__ void sum_kept_direct(const float* x, const float* keep, float* out, int tiles) {
  float sum = 0;
  for (int k = 0; k < tiles; ++k) sum += keep[k] > 0 ? x[k * kTile + kTile - 1 - threadIdx.x] : 0;
  out[threadIdx.x] = sum;
}

// Stops after the first tile that starts with a negative number, and then reuses the buffer.
__global__ void sum_until_negative(const float* x, float* out, int tiles) {
  __shared__ float tile[kTile];
  const int t = threadIdx.x;
  float sum = 0;
  for (int k = 0; k < tiles; ++k) {
    tile[t] = x[k * kTile + t];
    __syncthreads();
    sum += tile[kTile - 1 - t];
    const float first = tile[0];
    __syncthreads();
    if (first < 0) break;
  }
  tile[t] = sum;
  __syncthreads();
  out[t] = tile[t ^ 1];
}

__global__ void halve_if_large_direct(const float* x, float* out) {
  bool large = false;
  for (int k = 0; k < kTile; ++k) large |= x[k] > 1;
  out[threadIdx.x] = large ? x[threadIdx.x] * 0.5f : x[threadIdx.x];
}

template <bool kWaitForClearing>
__global__ void halve_if_large(const float* x, float* out) {
  __shared__ int large;
  const int t = threadIdx.x;
  if (t == 0) large = 0;
  if (kWaitForClearing) __syncthreads();
  if (x[t] > 1) large = 1;
  __syncthreads();
  out[t] = large ? x[t] * 0.5f : x[t];
}
template __global__ void halve_if_large<true>(const float*, float*);
template __global__ void halve_if_large<false>(const float*, float*);

// The shuffle names the whole warp, but only some of it takes the branch.
__global__ void shuffle_if_positive(const float* x, float* out) {
  float value = x[threadIdx.x];
  if (value > 0) value += __shfl_xor_sync(0xffffffff, value, 1);
  __syncthreads();
  out[threadIdx.x] = value;
}
