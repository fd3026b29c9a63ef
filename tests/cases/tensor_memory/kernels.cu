// Products by tcgen05. An argument plants the fault, so that the file is compiled once.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "sm100.cuh"

enum Fault {
  kNone, kNoWaitForTiles, kEarlyRelease, kNoWaitForSums, kPlainArrival, kOtherThreadCommits, kNoWaitForLoads,
  kNoWaitForReaders, kNoFenceAfter, kNoFenceBefore, kEarlyDealloc, kNoDealloc, kTooFewColumns, kWrongLanes, kAlwaysAdds,
  kNeverAdds, kWrongStep, kWrongSwizzle, kWrongStride, kNotTransposed, kWrongParity, kAssumesAddress, kNoProxyFence,
  kNoWaitForStores, kNoBarrierAfterStores, kWrongSign,
};

// B's element (k, n) is at k * k_stride + n * n_stride.
template <class In, class Out>
__global__ void naive(const In* a, const In* b, Out* c, int n, int depth, int k_stride, int n_stride) {
  const int row = blockIdx.x, column = threadIdx.x;
  Out sum = 0;
  for (int k = 0; k < depth; ++k) sum += Out(a[row * depth + k]) * Out(b[k * k_stride + column * n_stride]);
  c[row * n + column] = sum;
}
#define NAIVE(In, Out) template __global__ void naive(const In*, const In*, Out*, int, int, int, int)
NAIVE(__half, float);
NAIVE(__nv_bfloat16, float);
NAIVE(__nv_fp8_e5m2, float);
NAIVE(float, float);
NAIVE(signed char, int);

// A CTA makes 128 rows of C, 16 columns and 64 of depth at a time; B is row-major. Warp 4 loads tiles into two stages,
// warp 5 multiplies them into one accumulator, and warps 0 to 3 read that.
extern "C" __global__ void pipelined(const __grid_constant__ Map a, const __grid_constant__ Map b, float* c, int n,
                                     int depth, int fault) {
  __shared__ alignas(1024) __half a_tiles[2][128 * 64], b_tiles[2][64 * 16];
  __shared__ uint64_t full[2], empty[2], made, taken;
  __shared__ uint32_t address;
  const int t = threadIdx.x, warp = t / 32, steps = depth / 64, tiles = n / 16;
  if (t < 2) init(&full[t], 1), init(&empty[t], 1);
  if (t == 0) init(&made, 1), init(&taken, 128);
  if (warp == 5) allocate(&address, 32);
  synchronize();
  const uint32_t sums = fault == kAssumesAddress ? 0 : fault == kTooFewColumns ? address + 24 : address;

  if (warp == 4 && elected()) {
    for (int turn = 0; turn < tiles * steps; ++turn) {
      const int stage = turn % 2;
      wait(&empty[stage], turn / 2 % 2 ^ 1);
      arrive_expecting(&full[stage], sizeof a_tiles[0] + sizeof b_tiles[0]);
      load_tile(a_tiles[stage], &a, turn % steps * 64, 128 * blockIdx.x, &full[stage]);
      load_tile(b_tiles[stage], &b, turn / steps * 16, turn % steps * 64, &full[stage]);
    }
  }
  for (int turn = 0; warp == 5 && turn < tiles * steps; ++turn) {
    const int stage = turn % 2, step = turn % steps;
    if (step == 0 && fault != kNoWaitForReaders) wait(&taken, turn / steps % 2 ^ 1);
    if (fault != kNoWaitForTiles) wait(&full[stage], turn / 2 % 2);
    fence_after();
    if (elected()) {
      if (fault == kEarlyRelease) commit(&empty[stage]);
      for (int k = 0; k < 64; k += 16) {
        const uint64_t left = describe(a_tiles[stage] + (fault == kWrongStep ? k / 2 : k), 16,
                                       fault == kWrongStride ? 512 : 1024, fault == kWrongSwizzle ? 64 : 128);
        PRODUCT("1.kind::f16", sums, left, describe(b_tiles[stage] + 16 * k, 16, 256, 32),
                form(128, 16) | (fault == kNotTransposed ? 0 : kTransposesB),
                fault == kAlwaysAdds || (fault != kNeverAdds && step + k > 0));
      }
      if (fault != kEarlyRelease) commit(&empty[stage]);
      if (step == steps - 1 && fault == kPlainArrival) arrive(&made);
      if (step == steps - 1 && fault != kPlainArrival && fault != kOtherThreadCommits) commit(&made);
    }
    __syncwarp();
    if (step == steps - 1 && fault == kOtherThreadCommits && t % 32 == 1) commit(&made);
  }
  for (int tile = 0; warp < 4 && tile < tiles; ++tile) {
    if (fault != kNoWaitForSums) wait(&made, tile % 2 ^ (fault == kWrongParity));
    if (fault != kNoFenceAfter) fence_after();
    for (int i = 0; i < 16; ++i)
      c[(128 * blockIdx.x + t) * n + 16 * tile + i] = __uint_as_float(load_cell(sums + (fault == kWrongLanes ? 0 : own_lanes()) + i));
    if (fault != kNoWaitForLoads) wait_for_loads();
    if (fault != kNoFenceBefore) fence_before();
    arrive(&taken);
  }
  if (fault != kEarlyDealloc) synchronize();
  if (warp == 5 && fault != kNoDealloc) release(address, 32);
}

// One product of A[128][32 bytes] and B[16][32 bytes]. `multiply` gets the address and the descriptors.
template <class In, class Out, class Prepare, class Multiply>
__device__ void one_product(const In* a, const In* b, Out* c, int fault, Prepare prepare, Multiply multiply) {
  __shared__ alignas(128) char a_tile[128 * 32], b_tile[16 * 32];
  __shared__ uint64_t made;
  __shared__ uint32_t address;
  const uint64_t left = stage(reinterpret_cast<In*>(a_tile), a, 128);
  const uint64_t right = stage(reinterpret_cast<In*>(b_tile), b, 16);
  if (threadIdx.x == 0) init(&made, 1);
  if (threadIdx.x < 32) allocate(&address, 32);
  if (fault != kNoProxyFence) fence_proxy();
  synchronize();
  prepare(address);
  if (threadIdx.x == 0) multiply(address, left, right), commit(&made);
  wait(&made, 0);
  fence_after();
  for (int i = 0; i < 16; ++i) {
    const uint32_t bits = load_cell(address + own_lanes() + i);
    memcpy(&c[16 * threadIdx.x + i], &bits, 4);
  }
  wait_for_loads();
  synchronize();
  if (threadIdx.x < 32) release(address, 32);
}

#define ONE_PRODUCT(name, In, Out, kind, ...)                                                                         \
  extern "C" __global__ void name(const In* a, const In* b, Out* c, int fault) {                                      \
    one_product(a, b, c, fault, [](uint32_t) {}, [=](uint32_t sums, uint64_t left, uint64_t right) {                  \
      PRODUCT("1.kind::" kind, sums, left, right, form(128, 16, __VA_ARGS__) | (fault == kWrongSign) * kNegatesA, 0); \
    });                                                                                                               \
  }
ONE_PRODUCT(one_bf16, __nv_bfloat16, float, "f16", 1)
ONE_PRODUCT(one_tf32, float, float, "tf32", 2)
ONE_PRODUCT(one_e5m2, __nv_fp8_e5m2, float, "f8f6f4", 1)
ONE_PRODUCT(one_s8, signed char, int, "i8", 1, 2)

// A is in tensor memory, after the sums. The threads store it there, or tcgen05.cp copies it.
extern "C" __global__ void from_tensor_memory(const __half* a, const __half* b, float* c, int copies, int fault) {
  const auto store = [=](uint32_t sums) {
    if (copies) return;
    for (int i = 0; i < 8; ++i) store_cell(sums + own_lanes() + 16 + i, reinterpret_cast<const uint32_t*>(a)[8 * threadIdx.x + i]);
    if (fault != kNoWaitForStores) wait_for_stores();
    if (fault != kNoBarrierAfterStores) synchronize();
  };
  one_product(a, b, c, fault, store, [=](uint32_t sums, uint64_t left, uint64_t right) {
    if (copies) PTX("tcgen05.cp.cta_group::1.128x256b [%0], %1;", "r"(sums + 16), "l"(left));
    PTX("tcgen05.mma.cta_group::1.kind::f16 [%0], [%0 + 16], %1, %2, 0;", "r"(sums), "l"(right), "r"(form(128, 16)));
  });
}
