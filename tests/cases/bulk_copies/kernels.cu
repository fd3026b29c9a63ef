// Bulk and tensor copies. An argument plants the fault, so that the file is compiled once.
#include <cuda/barrier>

#include "sm90.cuh"

enum Fault { kNone, kNoWait, kNoFence, kNoWaitForReads, kOneTry, kTooFewBytes, kTooManyBytes, kNoAcquire };

extern "C" __global__ void add_naive(const float* x, const float* y, float* out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  out[i] = x[i] + y[i];
}

extern "C" __global__ void add_bulk(const float* x, const float* y, float* out, int rows, int fault) {
  __shared__ alignas(16) float in[2][32], result[32];
  __shared__ uint64_t full;
  const int t = threadIdx.x;
  if (t == 0) init(&full, 1);
  PTX("fence.mbarrier_init.release.cluster; barrier.cluster.arrive.relaxed; barrier.cluster.wait;");
  for (int row = 0; row < rows; ++row) {
    if (t == 0) {
      arrive_expecting(&full, fault == kTooFewBytes ? 128 : fault == kTooManyBytes ? 272 : 256);
      for (int i = 0; i < 2; ++i) {
        PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
            "r"(shared(in[i])), "l"((i == 0 ? x : y) + 32 * row), "r"(shared(&full)));
      }
    }
    if (fault != kNoWait && !try_wait(&full, row % 2) && fault != kOneTry) wait(&full, row % 2);
    result[t] = in[0][t] + in[1][t];
    if (fault != kNoFence) fence_proxy();
    __syncthreads();
    if (t == 0) {
      PTX("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 128;", "l"(out + 32 * row), "r"(shared(result)));
      if (fault != kNoWaitForReads || row == rows - 1) finish_reading();
    }
    __syncthreads();
  }
}

// libcu++ picks a bulk copy for aligned sizes, and otherwise cp.async with an arrival of its own.
template <int Alignment>
__global__ void add_library(const float* x, const float* y, float* out) {
  __shared__ alignas(16) float in[2][32];
#pragma nv_diag_suppress static_var_with_dynamic_init
  __shared__ cuda::barrier<cuda::thread_scope_block> full;
  const int t = threadIdx.x;
  if (t == 0) init(&full, 32);
  __syncthreads();
  if (t < 2) cuda::memcpy_async(in[t], (t == 0 ? x : y) + 32 * blockIdx.x, cuda::aligned_size_t<Alignment>(128), full);
  full.arrive_and_wait();
  out[32 * blockIdx.x + t] = in[0][t] + in[1][t];
}
template __global__ void add_library<4>(const float*, const float*, float*);
template __global__ void add_library<16>(const float*, const float*, float*);

extern "C" __global__ void column_sums_naive(const float* x, float* out, int rows) {
  for (int row = 0; row < rows; ++row) out[threadIdx.x] += x[32 * row + threadIdx.x];
}

extern "C" __global__ void column_sums_reduced(const float* x, float* out) {
  __shared__ alignas(16) float row[32];
  row[threadIdx.x] = x[32 * blockIdx.x + threadIdx.x];
  __syncthreads();
  if (!elected()) return;
  fence_proxy();
  PTX("cp.reduce.async.bulk.global.shared::cta.bulk_group.add.f32 [%0], [%1], 128;", "l"(out), "r"(shared(row)));
  finish_reading();
}

// From x[3][5][8], a window of 2 planes, every other of 5 rows, and 8 columns, with zeros outside.
extern "C" __global__ void window_naive(const float* x, float* out, int plane, int row, int column) {
  const int t = threadIdx.x, p = plane + t / 24, r = row + t / 8 % 3 * 2, c = column + t % 8;
  out[t] = p >= 0 && p < 3 && r >= 0 && r < 5 && c >= 0 && c < 8 ? x[(p * 5 + r) * 8 + c] : 0.0f;
}

extern "C" __global__ void window_tiled(const __grid_constant__ Map map, float* out, int plane, int row, int column) {
  __shared__ alignas(128) float tile[48];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    init(&full, 1);
    PTX("cp.async.bulk.tensor.3d.shared::cta.global.tile.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3, %4}], [%5];",
        "r"(shared(tile)), "l"(&map), "r"(column), "r"(row), "r"(plane), "r"(shared(&full)));
    arrive_expecting(&full, sizeof tile);
  }
  __syncthreads();
  wait(&full, 0);
  out[threadIdx.x] = tile[threadIdx.x];
}

// Points a copy of the map of x at y, and loads a row through each.
extern "C" __global__ void add_remapped(const __grid_constant__ Map map, const float* y, Map* spare, float* out,
                                        int fault) {
  __shared__ alignas(128) uint32_t draft[32];
  __shared__ alignas(128) float in[2][32];
  __shared__ uint64_t full;
  const int t = threadIdx.x;
  spare += blockIdx.x;
  draft[t] = reinterpret_cast<const uint32_t*>(&map)[t];
  if (t == 0) init(&full, 1);
  __syncwarp();
  if (t == 0) PTX("tensormap.replace.tile.global_address.shared::cta.b1024.b64 [%0], %1;", "r"(shared(draft)), "l"(y));
  __syncwarp();
  PTX("tensormap.cp_fenceproxy.global.shared::cta.tensormap::generic.release.gpu.sync.aligned [%0], [%1], 128;",
      "l"(spare), "r"(shared(draft)));
  if (t == 0) {
    if (fault != kNoAcquire) PTX("fence.proxy.tensormap::generic.acquire.gpu [%0], 128;", "l"(spare));
    arrive_expecting(&full, sizeof in);
    load_tile(in[0], &map, 0, blockIdx.x, &full);
    load_tile(in[1], spare, 0, blockIdx.x, &full);
  }
  wait(&full, 0);
  out[32 * blockIdx.x + t] = in[0][t] + in[1][t];
}
