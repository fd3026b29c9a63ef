// Kernels for clusters. Most take a fault to plant, and leave in `out` what `swap` does: CTAs 2i and 2i + 1 trade
// blocks.
#include <cooperative_groups.h>

#include <cstdint>

namespace cg = cooperative_groups;

#define PTX(text, ...) asm volatile(text ::__VA_ARGS__ : "memory")

namespace {

constexpr unsigned kBlock = 32;
constexpr unsigned kBytes = 4 * kBlock;

__device__ unsigned own() { return blockIdx.x * blockDim.x + threadIdx.x; }
__device__ unsigned rank() { return cg::this_cluster().block_rank(); }
__device__ unsigned address(const void* shared) { return __cvta_generic_to_shared(shared); }
__device__ unsigned address(const void* shared, unsigned rank) {
  unsigned mapped;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(mapped) : "r"(address(shared)), "r"(rank));
  return mapped;
}

__device__ void sync_cluster() { cg::this_cluster().sync(); }
__device__ void sync_relaxed() { PTX("barrier.cluster.arrive.relaxed; barrier.cluster.wait;"); }
__device__ void init(uint64_t* barrier, unsigned count) {
  if (threadIdx.x == 0) PTX("mbarrier.init.shared.b64 [%0], %1;", "r"(address(barrier)), "r"(count));
}
__device__ void expect(uint64_t* barrier, unsigned bytes) {
  PTX("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;", "r"(address(barrier)), "r"(bytes));
}
#define WAIT(scope, barrier, parity)                                                                                \
  PTX("{ .reg .pred p; again: mbarrier.try_wait.parity.acquire." scope ".shared.b64 p, [%0], %1; @!p bra again; }", \
      "r"(address(barrier)), "r"(parity))

}  // namespace

__global__ void swap(const float* x, float* out) { out[own()] = x[(blockIdx.x ^ 1) * blockDim.x + threadIdx.x]; }

__global__ void pull(const float* x, float* out, int fault) {
  __shared__ float tile[256];
  tile[threadIdx.x] = x[own()];
  if (fault == 1) {
    __syncthreads();
  } else if (fault == 2 || fault == 3) {
    if (fault == 3) __threadfence();
    sync_relaxed();
  } else {
    sync_cluster();
  }
  const unsigned peer = fault == 4 ? rank() + 1 : fault == 5 ? rank() : rank() ^ 1;
  float value = cg::this_cluster().map_shared_rank(tile, peer)[threadIdx.x];
  if (fault == 6) asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address(tile + threadIdx.x, peer)));
  out[own()] = value;
  if (fault != 7) sync_relaxed();
}

__global__ void __cluster_dims__(2, 1, 1) push(const float* x, float* out, int fault) {
  __shared__ float tile[kBlock];
  if (fault != 1) sync_relaxed();
  cg::this_cluster().map_shared_rank(tile, rank() ^ 1)[threadIdx.x] = x[own()];
  if (fault != 2) sync_cluster();
  out[own()] = tile[threadIdx.x];
  sync_cluster();
}

__global__ void hand_over(const float* x, float* out, int fault) {
  __shared__ float tile[kBlock];
  __shared__ uint64_t full;
  if (fault != 1) init(&full, kBlock);
  if (fault != 2) PTX("fence.mbarrier_init.release.cluster;");
  sync_relaxed();
  if (fault == 1) init(&full, kBlock);
  PTX("st.shared::cluster.f32 [%0], %1;", "r"(address(tile + threadIdx.x, rank() ^ 1)), "f"(x[own()]));
  const unsigned remote = address(&full, rank() ^ 1);
  if (fault == 3) {
    PTX("mbarrier.arrive.shared::cluster.b64 _, [%0];", "r"(remote));
  } else if (fault == 5 || fault == 6) {
    if (fault == 6) PTX("fence.acq_rel.cluster;");
    PTX("mbarrier.arrive.relaxed.cluster.shared::cluster.b64 _, [%0];", "r"(remote));
  } else {
    PTX("mbarrier.arrive.release.cluster.shared::cluster.b64 _, [%0];", "r"(remote));
  }
  if (fault == 4) {
    WAIT("cta", &full, 0);
  } else {
    WAIT("cluster", &full, 0);
  }
  out[own()] = tile[threadIdx.x];
}

__global__ void send(const float* x, float* out, int way, int fault) {
  __shared__ alignas(16) float from[kBlock], to[kBlock];
  __shared__ uint64_t full;
  init(&full, 1);
  from[threadIdx.x] = x[own()];
  if (fault != 1) PTX("fence.proxy.async;");
  sync_cluster();
  if (threadIdx.x == 0) expect(&full, fault == 2 ? 2 * kBytes : kBytes);
  const unsigned signal = address(&full, fault == 3 ? rank() : rank() ^ 1);
  if (way == 0) {
    PTX("st.async.shared::cluster.mbarrier::complete_tx::bytes.f32 [%0], %1, [%2];",
        "r"(address(to + threadIdx.x, rank() ^ 1)), "f"(x[own()]), "r"(signal));
  } else if (threadIdx.x == 0) {
    PTX("cp.async.bulk.shared::cluster.shared::cta.mbarrier::complete_tx::bytes [%0], [%1], 128, [%2];",
        "r"(address(to, rank() ^ 1)), "r"(address(from)), "r"(signal));
  }
  if (fault != 4) WAIT("cta", &full, 0);
  out[own()] = to[threadIdx.x];
  if (way == 1 && fault != 5) sync_relaxed();
}

/// Every CTA adds up the same `steps` rows.
__global__ void add_rows(const float* x, float* out, int steps) {
  float sum = 0;
  for (int step = 0; step < steps; ++step) sum += x[step * kBlock + threadIdx.x];
  out[own()] = sum;
}

/// Each of two CTAs loads half of a row for both, into one of two buffers.
__global__ void multicast(const float* x, float* out, int steps, int fault) {
  __shared__ alignas(16) float rows[2][kBlock];
  __shared__ uint64_t full[2], empty[2];
  for (int i = 0; i < 2; ++i) init(full + i, 1), init(empty + i, fault == 1 ? kBlock : 2 * kBlock);
  PTX("fence.mbarrier_init.release.cluster;");
  sync_relaxed();
  if (threadIdx.x == kBlock) {
    const uint16_t mask = fault == 2 ? 1 << rank() : fault == 3 ? 7 : 3;
    const unsigned half = fault == 4 ? 0 : rank() * kBlock / 2;
    for (int step = 0; step < steps + (fault == 5 ? 0 : 2); ++step) {
      if (fault != 6 || step >= steps) WAIT("cta", empty + step % 2, step / 2 % 2 ^ 1);
      if (step >= steps) continue;
      expect(full + step % 2, fault == 7 ? kBytes / 2 : kBytes);
      PTX("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.multicast::cluster [%0], [%1], 64, [%2], "
          "%3;",
          "r"(address(rows[step % 2] + half)), "l"(x + step * kBlock + half), "r"(address(full + step % 2)), "h"(mask));
    }
  } else if (threadIdx.x < kBlock) {
    float sum = 0;
    for (int step = 0; step < steps; ++step) {
      const auto release = [&] {
        for (unsigned to = 0; to < 2; ++to) {
          if (fault != 1 || to == rank())
            PTX("mbarrier.arrive.shared::cluster.b64 _, [%0];", "r"(address(empty + step % 2, to)));
        }
      };
      WAIT("cta", full + step % 2, step / 2 % 2);
      if (fault == 8) release();
      sum += rows[step % 2][threadIdx.x];
      if (fault != 8) release();
    }
    out[blockIdx.x * kBlock + threadIdx.x] = sum;
  }
}

__global__ void count(const unsigned* keys, unsigned* bins) { atomicAdd(bins + keys[own()] % 4, 1); }

/// The rank that holds a bin depends on the input.
__global__ void count_in_cluster(const unsigned* keys, unsigned* bins, int fault) {
  __shared__ unsigned held[2];
  if (threadIdx.x < 2) held[threadIdx.x] = 0;
  sync_cluster();
  const unsigned bin = keys[own()] % 4;
  unsigned* place = cg::this_cluster().map_shared_rank(held, bin / 2) + bin % 2;
  if (fault == 1) {
    atomicAdd_block(place, 1);
  } else {
    atomicAdd(place, 1);
  }
  sync_cluster();
  if (threadIdx.x < 2) atomicAdd(bins + 2 * rank() + threadIdx.x, held[threadIdx.x]);
}

/// Both give each CTA of a grid of 4 by 6 the same number, in clusters of 2 by 3.
__global__ void number_by_block(unsigned* out) {
  out[blockIdx.y * 4 + blockIdx.x] =
      blockIdx.x % 2 + blockIdx.y % 3 * 2 + 10 * (blockIdx.x / 2 + blockIdx.y / 3 * 2) + 600;
}
__global__ void number_by_cluster(unsigned* out) {
  __shared__ int cell;
  const cg::cluster_group cluster = cg::this_cluster();
  const dim3 id = __clusterIdx(), within = cluster.block_index(), size = cluster.dim_blocks();
  out[(id.y * size.y + within.y) * gridDim.x + id.x * size.x + within.x] =
      cluster.query_shared_rank(&cell) + 10 * (id.x + id.y * __clusterGridDimInClusters().x) +
      100 * cluster.num_blocks();
}

/// The first CTA's barrier must not seem to order the second, which has exited.
__global__ void through_global(const float* x, float* out, float* stage, int syncs) {
  if (rank() == 1) stage[threadIdx.x] = x[threadIdx.x];
  if (syncs != 0) sync_cluster();
  if (rank() == 1) return;
  __syncthreads();
  out[threadIdx.x] = stage[threadIdx.x];
}

void launch_pull(const float* x, float* out, int ctas, unsigned size) {
  cudaLaunchAttribute cluster{cudaLaunchAttributeClusterDimension};
  cluster.val.clusterDim = {size, 1, 1};
  const cudaLaunchConfig_t launch{dim3(ctas), dim3(kBlock), 0, nullptr, &cluster, 1};
  cudaLaunchKernelEx(&launch, pull, x, out, 0);
}
