// The instructions of sm_90 that the kernels share.
#pragma once

#include <cstdint>

struct alignas(64) Map {
  char bytes[128];
};

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

__device__ inline uint32_t shared(const void* pointer) { return __cvta_generic_to_shared(pointer); }

__device__ inline bool elected() {
  int result;
  asm volatile("{ .reg .pred p; elect.sync _|p, -1; selp.b32 %0, 1, 0, p; }" : "=r"(result));
  return result;
}

__device__ inline void init(uint64_t* barrier, int count) {
  PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(shared(barrier)), "r"(count));
}
__device__ inline void arrive(uint64_t* barrier) { PTX("mbarrier.arrive.shared.b64 _, [%0];", "r"(shared(barrier))); }
__device__ inline void arrive_expecting(uint64_t* barrier, int bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(shared(barrier)), "r"(bytes));
}
__device__ inline bool try_wait(uint64_t* barrier, int parity) {
  int result;
  asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
               : "=r"(result) : "r"(shared(barrier)), "r"(parity) : "memory");
  return result;
}
__device__ inline void wait(uint64_t* barrier, int parity) {
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra again; }", "r"(shared(barrier)),
      "r"(parity));
}

__device__ inline void fence_proxy() { PTX("fence.proxy.async.shared::cta;"); }
__device__ inline void load_tile(void* to, const Map* map, int x, int y, uint64_t* barrier) {
  PTX("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, {%2, %3}], [%4];",
      "r"(shared(to)), "l"(map), "r"(x), "r"(y), "r"(shared(barrier)));
}
__device__ inline void store_tile(const Map* map, int x, int y, const void* from) {
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.bulk_group [%0, {%1, %2}], [%3];", "l"(map), "r"(x), "r"(y),
      "r"(shared(from)));
}
__device__ inline void finish_reading() { PTX("cp.async.bulk.commit_group; cp.async.bulk.wait_group.read 0;"); }
