// Kernels that use cooperative groups, and programmatic dependents.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cooperative_groups/scan.h>

namespace cg = cooperative_groups;

__device__ int own_index() { return blockIdx.x * blockDim.x + threadIdx.x; }

// Each thread gets the sum of the first `count` of its `width` neighbours, or with no count, of those up to itself.
__global__ void partial_sums(const float* x, float* out, int width, int count) {
  const int rank = threadIdx.x % width;
  float sum = 0;
  for (int i = 0; i < (count > 0 ? count : rank + 1); ++i) sum += x[own_index() - rank + i];
  out[own_index()] = sum;
}
__global__ void tile_reduce(const float* x, float* out) {
  const auto tile = cg::tiled_partition<128>(cg::this_thread_block());
  out[own_index()] = cg::reduce(tile, x[own_index()], cg::plus<float>());
}
__global__ void tile_scan(const float* x, float* out, int broadcasts) {
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  float sum = cg::inclusive_scan(tile, x[own_index()]);
  if (broadcasts) sum = tile.shfl(tile.shfl(sum, 40), 3);
  out[own_index()] = sum;
}
__global__ void exchange(const float* x, float* out, int distance) { out[threadIdx.x] = x[threadIdx.x ^ distance]; }
// Only the first `syncing` threads wait for their tiles.
__global__ void tile_exchange(const float* x, float* out, int distance, int syncing) {
  __shared__ float held[128];
  const auto tile = cg::tiled_partition<64>(cg::this_thread_block());
  held[threadIdx.x] = x[threadIdx.x];
  if (threadIdx.x < syncing) tile.sync();
  out[threadIdx.x] = held[threadIdx.x ^ distance];
}

__global__ void sum_of_thirds(const float* x, float* out) {
  for (int i = 0; i < 32; i += 3) *out += x[i];
}
__global__ void coalesced_sum(const float* x, float* out) {
  if (threadIdx.x % 3 != 0) return;
  const cg::coalesced_group group = cg::coalesced_threads();
  const float sum = cg::reduce(group, x[threadIdx.x], cg::plus<float>());
  if (group.thread_rank() == 0) atomicAdd(out, sum);
}

__device__ int neighbour() { return (own_index() + blockDim.x) % (gridDim.x * blockDim.x); }
__global__ void spread_once(const float* x, float* out) { out[own_index()] = x[own_index()] + x[neighbour()]; }
// Bit 0 of `syncs` is for the barrier after the stores, and bit 1 for that after the loads. One CTA may leave early.
__global__ void spread(const float* x, float* held, float* out, int steps, int syncs, int leaver) {
  const cg::grid_group grid = cg::this_grid();
  float value = x[own_index()];
  if (blockIdx.x == leaver) return;
  for (int step = 0; step < steps; ++step) {
    held[own_index()] = value;
    if (syncs & 1) grid.sync();
    value += held[neighbour()];
    if (syncs & 2) grid.sync();
  }
  out[own_index()] = value;
}
__global__ void spread_after_arrival(const float* x, float* held, float* out) {
  const cg::grid_group grid = cg::this_grid();
  auto token = grid.barrier_arrive();
  held[own_index()] = x[own_index()];
  grid.barrier_wait(static_cast<decltype(token)&&>(token));
  out[own_index()] = x[own_index()] + held[neighbour()];
}

// The digits of `order`, from the last: 1 waits, 2 lets dependents start, 3 loads, 4 stores, and 5 is a barrier. Only
// the first warp waits.
__global__ void copy(const float* from, float* to, int order) {
  float value = 0;
  for (; order > 0; order /= 10) {
    if (order % 10 == 1 && threadIdx.x < 32) cudaGridDependencySynchronize();
    if (order % 10 == 2) cudaTriggerProgrammaticLaunchCompletion();
    if (order % 10 == 3) value = from[own_index()];
    if (order % 10 == 4) to[own_index()] = value;
    if (order % 10 == 5) __syncthreads();
  }
}
// One thread waits before a barrier, or all of them do, but only on some inputs.
__global__ void copy_after_choice(const float* x, const volatile float* from, float* to, int all_wait) {
  if (all_wait && x[0] <= 0) return;
  if (all_wait || (threadIdx.x == 0 && x[0] > 0)) cudaGridDependencySynchronize();
  __syncthreads();
  to[own_index()] = from[own_index()];
}
