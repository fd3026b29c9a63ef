// Copies of 64 floats through shared memory, around an mbarrier.
#include <cuda/ptx>

namespace ptx = cuda::ptx;

__device__ void wait(uint64_t* barrier) {
  while (!ptx::mbarrier_try_wait_parity(barrier, 0)) {}
}

__device__ void fetch(float* to, const float* from, uint64_t* barrier) {
  ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, 256);
  ptx::cp_async_bulk(ptx::space_cluster, ptx::space_global, to, from, 256, barrier);
}

// The barrier is `where` floats into the tile's array.
__global__ void barrier_after_tile(const float* x, float* y, float*, int*, int where) {
  __shared__ __align__(128) float tile[66];
  auto* barrier = reinterpret_cast<uint64_t*>(tile + where);
  if (threadIdx.x == 0) ptx::mbarrier_init(barrier, 1), ptx::fence_proxy_async();
  __syncthreads();
  if (threadIdx.x == 0) fetch(tile, x, barrier);
  wait(barrier);
  y[threadIdx.x] = tile[threadIdx.x];
}

__global__ void invalidate(const float* x, float* y, float*, int*, int synchronised) {
  __shared__ float tile[64];
  __shared__ uint64_t barrier;
  if (threadIdx.x == 0) ptx::mbarrier_init(&barrier, 64);
  __syncthreads();
  tile[threadIdx.x] = x[threadIdx.x];
  ptx::mbarrier_arrive(&barrier);
  wait(&barrier);
  y[threadIdx.x] = tile[threadIdx.x ^ 1];
  if (synchronised) __syncthreads();
  if (threadIdx.x == 0) asm volatile("mbarrier.inval.b64 [%0];" ::"l"(&barrier) : "memory");
}

// CTA 0 stores, and CTA 1 fetches that with a bulk copy.
__global__ void hand_over(const float* x, float* y, float* staged, int* flag, int) {
  __shared__ __align__(128) float tile[64];
  __shared__ uint64_t barrier;
  if (blockIdx.x == 0) {
    staged[threadIdx.x] = x[threadIdx.x];
    __threadfence();
    __syncthreads();
    if (threadIdx.x == 0) atomicExch(flag, 1);
    return;
  }
  if (threadIdx.x == 0) {
    ptx::mbarrier_init(&barrier, 1);
    while (atomicAdd(flag, 0) != 1) {}
    __threadfence();
#if FENCED
    ptx::fence_proxy_async();
#endif
    fetch(tile, staged, &barrier);
  }
  __syncthreads();
  wait(&barrier);
  y[threadIdx.x] = tile[threadIdx.x];
}
