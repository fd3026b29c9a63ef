// One product of A[256][16] and B[32][16] by a pair of CTAs. An argument plants the fault.
#include <cuda_fp16.h>

#include "sm100.cuh"

enum Fault { kNone, kNoWaitForPeer, kCommitsToOne, kPeerDoesNotWait, kSameHalfOfB, kPeerKeepsColumns };

extern "C" __global__ void naive(const __half* a, const __half* b, float* c) {
  float sum = 0;
  for (int k = 0; k < 16; ++k) sum += float(a[16 * blockIdx.x + k]) * float(b[16 * threadIdx.x + k]);
  c[32 * blockIdx.x + threadIdx.x] = sum;
}

__device__ void synchronize_pair() {
  fence_before();
  PTX("barrier.cluster.arrive; barrier.cluster.wait;");
  fence_after();
}

extern "C" __global__ void __cluster_dims__(2) paired(const __half* a, const __half* b, float* c, int fault) {
  __shared__ alignas(128) __half a_tile[128 * 16], b_tile[16 * 16];
  __shared__ uint64_t made;
  __shared__ uint32_t address;
  const int rank = blockIdx.x;
  if (threadIdx.x == 0) init(&made, 1);
  if (threadIdx.x < 32) allocate<2>(&address, 32);
  synchronize_pair();
  const uint64_t left = stage(a_tile, a + 128 * 16 * rank, 128);
  const uint64_t right = stage(b_tile, b + (fault == kSameHalfOfB ? 0 : 16 * 16 * rank), 16);
  fence_proxy();
  fault == kNoWaitForPeer ? synchronize() : synchronize_pair();
  if (rank == 0 && threadIdx.x == 0) {
    PRODUCT("2.kind::f16", address, left, right, form(256, 32), 0);
    PTX("tcgen05.commit.cta_group::2.mbarrier::arrive::one.shared::cluster.multicast::cluster.b64 [%0], %1;",
        "r"(shared(&made)), "h"(uint16_t(fault == kCommitsToOne ? 1 : 3)));
  }
  if (rank == 0 || fault != kPeerDoesNotWait) wait(&made, 0);
  fence_after();
  for (int i = 0; i < 32; ++i) c[32 * (128 * rank + threadIdx.x) + i] = __uint_as_float(load_cell(address + own_lanes() + i));
  wait_for_loads();
  synchronize_pair();
  if (threadIdx.x < 32 && (rank == 0 || fault != kPeerKeepsColumns)) release<2>(address, 32);
}
