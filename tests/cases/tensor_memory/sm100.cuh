// The instructions of sm_100 that the kernels share. `kCtas` is the size of the group that works together.
#pragma once

#include "../bulk_copies/sm90.cuh"

// `swizzle` is in bytes, and 16 for none.
__device__ inline uint64_t describe(const void* tile, uint64_t leading, uint64_t stride, int swizzle) {
  const uint64_t mode = swizzle == 128 ? 2 : swizzle == 64 ? 4 : swizzle == 32 ? 6 : 0;
  return (shared(tile) & 0x3ffff) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | 1ULL << 46 | mode << 61;
}

// An instruction descriptor. The sums are 1 for f32 and 2 for s32.
__device__ constexpr uint32_t form(int m, int n, int type = 0, int sums = 1) {
  return sums << 4 | type << 7 | type << 10 | n / 8 << 17 | m / 16 << 24;
}
constexpr uint32_t kNegatesA = 1 << 13, kTransposesB = 1 << 16;

#define PRODUCT(group_and_kind, sums, a, b, form, keeps)                                                          \
  PTX("{ .reg .pred p; setp.ne.b32 p, %4, 0; tcgen05.mma.cta_group::" group_and_kind " [%0], %1, %2, %3, p; }", \
      "r"(sums), "l"(a), "l"(b), "r"(form), "r"(int(keeps)))

template <int kCtas = 1>
__device__ void allocate(uint32_t* address, int columns) {
  PTX("tcgen05.alloc.cta_group::%2.sync.aligned.shared::cta.b32 [%0], %1;", "r"(shared(address)), "r"(columns), "n"(kCtas));
}
template <int kCtas = 1>
__device__ void release(uint32_t address, int columns) {
  PTX("tcgen05.dealloc.cta_group::%2.sync.aligned.b32 %0, %1;", "r"(address), "r"(columns), "n"(kCtas));
}
__device__ inline void commit(uint64_t* barrier) {
  PTX("tcgen05.commit.cta_group::1.mbarrier::arrive::one.shared::cluster.b64 [%0];", "r"(shared(barrier)));
}
__device__ inline void fence_before() { PTX("tcgen05.fence::before_thread_sync;"); }
__device__ inline void fence_after() { PTX("tcgen05.fence::after_thread_sync;"); }
__device__ inline void synchronize() { fence_before(), __syncthreads(), fence_after(); }

// The first of the lanes that the thread's warp can reach, as an address.
__device__ inline uint32_t own_lanes() { return threadIdx.x / 32 % 4 * 32 << 16; }
__device__ inline uint32_t load_cell(uint32_t address) {
  uint32_t bits;
  asm volatile("tcgen05.ld.sync.aligned.32x32b.x1.b32 {%0}, [%1];" : "=r"(bits) : "r"(address) : "memory");
  return bits;
}
__device__ inline void store_cell(uint32_t address, uint32_t bits) {
  PTX("tcgen05.st.sync.aligned.32x32b.x1.b32 [%0], {%1};", "r"(address), "r"(bits));
}
__device__ inline void wait_for_loads() { PTX("tcgen05.wait::ld.sync.aligned;"); }
__device__ inline void wait_for_stores() { PTX("tcgen05.wait::st.sync.aligned;"); }

// Lines of 32 bytes, as blocks of 8 lines by 16 bytes with no swizzle.
template <class In>
__device__ uint64_t stage(In* tile, const In* from, int lines) {
  constexpr int kChunk = 16 / sizeof(In);
  for (int i = threadIdx.x; i < lines * 2 * kChunk; i += 128) {
    const int line = i / (2 * kChunk), k = i % (2 * kChunk);
    tile[(line / 8 * 16 + k / kChunk * 8 + line % 8) * kChunk + k % kChunk] = from[i];
  }
  return describe(tile, 128, 256, 16);
}
