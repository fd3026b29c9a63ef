// Kernels that keep or break a rule of the PTX ISA, as their last argument says.
#include <cstdint>

__device__ unsigned shared_address(const void* p) { return static_cast<unsigned>(__cvta_generic_to_shared(p)); }

__global__ void copy(const float* x, float* out) { out[threadIdx.x] = x[threadIdx.x]; }

// Teams.

#define TWO_BARRIERS(name, barrier)                             \
  __global__ void name(const float* x, float* out, int split) { \
    if (threadIdx.x < split) {                                  \
      asm volatile(barrier "; // one" ::: "memory");            \
    } else {                                                    \
      asm volatile(barrier "; // other" ::: "memory");          \
    }                                                           \
    out[threadIdx.x] = x[threadIdx.x];                          \
  }
TWO_BARRIERS(two_aligned, "bar.sync 0")
TWO_BARRIERS(two_unaligned, "barrier.sync 0")
TWO_BARRIERS(two_named, "bar.sync 1, 128")
TWO_BARRIERS(two_of_cluster, "barrier.cluster.arrive.aligned; barrier.cluster.wait.aligned")
TWO_BARRIERS(two_fences, "wgmma.fence.sync.aligned")

__global__ void arrive_or_wait(const float* x, float* out, int split) {
  if (threadIdx.x < split) {
    asm volatile("bar.arrive 1, 128;");
  } else {
    asm volatile("bar.sync 1, 128;");
  }
  out[threadIdx.x] = x[threadIdx.x];
}

__global__ void commit_in_some(const float* x, float* out, int threads) {
  if (threadIdx.x < threads) asm volatile("wgmma.commit_group.sync.aligned;");
  out[threadIdx.x] = x[threadIdx.x];
}

__global__ void load_uniformly(const float* x, float* out, int together) {
  asm("ldu.global.f32 %0, [%1];" : "=f"(out[threadIdx.x]) : "l"(x + threadIdx.x / together));
}

__global__ void branch_uniformly(const float* x, float* out, int split) {
  float value = x[threadIdx.x];
  asm("{ .reg .pred p; setp.lt.u32 p, %1, %2; @p bra.uni SKIP; neg.f32 %0, %0; SKIP: }"
      : "+f"(value)
      : "r"(threadIdx.x), "r"(split));
  out[threadIdx.x] = value;
}

// State spaces.

#define THROUGH_GENERIC(name, load)                                                  \
  __global__ void name(const float* x, float* out, int space) {                      \
    __shared__ float staged[128];                                                    \
    float own = staged[threadIdx.x] = x[threadIdx.x];                                \
    const float* from = space == 0 ? x : space == 1 ? staged + threadIdx.x : &own;   \
    asm volatile(load " %0, [%1];" : "=f"(out[threadIdx.x]) : "l"(from) : "memory"); \
  }
THROUGH_GENERIC(load_volatile, "ld.volatile.f32")
THROUGH_GENERIC(load_acquiring, "ld.acquire.gpu.f32")

struct Row {
  float values[128];
};

__global__ void parameter_as_global(float* out, const __grid_constant__ Row row) {
  asm("{ .reg .u64 a; cvta.to.global.u64 a, %1; ld.global.f32 %0, [a]; }"
      : "=f"(out[threadIdx.x])
      : "l"(row.values + threadIdx.x));
}

// mbarriers.

__global__ void arrive_without_completing(const float* x, float* out, int ordered, int parity) {
  __shared__ std::uint64_t barrier;
  const unsigned at = shared_address(&barrier);
  if (threadIdx.x == 0) asm volatile("mbarrier.init.shared.b64 [%0], 2;" ::"r"(at) : "memory");
  __syncthreads();
  if (threadIdx.x == 0)
    asm volatile("{ .reg .b64 s; mbarrier.arrive.noComplete.shared.b64 s, [%0], 1; }" ::"r"(at) : "memory");
  if (ordered) __syncthreads();
  if (threadIdx.x == 1) asm volatile("mbarrier.arrive.shared.b64 _, [%0];" ::"r"(at) : "memory");
  asm volatile("{ .reg .pred p; AGAIN: mbarrier.try_wait.parity.shared.b64 p, [%0], %1; @!p bra AGAIN; }" ::"r"(at),
               "r"(parity)
               : "memory");
  out[threadIdx.x] = x[threadIdx.x];
}

__global__ void prefetch_bytes(const float* x, float* out, int bytes) {
  asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" ::"l"(x), "r"(bytes));
  out[threadIdx.x] = x[threadIdx.x];
}

#define FRAGMENT(r) "{" #r "0, " #r "1, " #r "2, " #r "3, " #r "4, " #r "5, " #r "6, " #r "7}"
#define SQUARE(name, layout)                                                                                     \
  __global__ void name(const void* halves, const float* x, float* out) {                                         \
    asm volatile("{ .reg .b32 a<8>, b<8>; .reg .f32 c<8>;"                                                     \
                 "wmma.load.a.sync.aligned.row.m16n16k16.f16 " FRAGMENT(a) ", [%0];"                           \
                 "wmma.load.b.sync.aligned.col.m16n16k16.f16 " FRAGMENT(b) ", [%0];"                           \
                 "wmma.load.c.sync.aligned.row.m16n16k16.f32 " FRAGMENT(c) ", [%1];"                           \
                 "wmma.mma.sync.aligned.row." layout ".m16n16k16.f32.f32 "                                     \
                 FRAGMENT(c) ", " FRAGMENT(a) ", " FRAGMENT(b) ", " FRAGMENT(c) ";"                            \
                 "wmma.store.d.sync.aligned.row.m16n16k16.f32 [%2], " FRAGMENT(c) "; }" ::"l"(halves), "l"(x), \
                 "l"(out) : "memory"); \
  }
SQUARE(square_as_loaded, "col")
SQUARE(square_by_rows, "row")

// Local arrays.

__device__ __noinline__ float sum_of(const float* values, int n) {
  float sum = 0;
  for (int i = 0; i < n; ++i) sum += values[i];
  return sum;
}

__global__ void sum_tails(const float* x, float* out, int n, int first, int count) {
  float a[4], b[4], c[4];
  for (int i = 0; i < n; ++i) a[i] = x[i], b[i] = x[4 + i], c[i] = x[8 + i];
  out[threadIdx.x] = sum_of(&a[1], 3) + sum_of(b + first, count) + sum_of(&c[2], 2);
}

__global__ void beside_a_scalar(const float* x, float* out, int n, int at) {
  float a[4];
  volatile float scale = 2;
  for (int i = 0; i < n; ++i) a[i] = x[i];
  a[1] = 0;
  out[threadIdx.x] = a[at] * scale;
}

// Shared arrays.

__device__ float load_shared(unsigned address) {
  float value;
  asm volatile("ld.shared.f32 %0, [%1];" : "=f"(value) : "r"(address) : "memory");
  return value;
}

template <int others, int alignment>
__global__ void read_vectors(const float* x, float* out) {
  __shared__ __align__(alignment) float tile[128];
  __shared__ volatile float other[others];
  tile[threadIdx.x] = x[threadIdx.x];
  other[0] = 0;
  __syncthreads();
  asm volatile("{ .reg .f32 t<3>; ld.shared.v4.f32 {%0, t0, t1, t2}, [%1]; }"
               : "=f"(out[threadIdx.x])
               : "r"(shared_address(tile))
               : "memory");
}
template __global__ void read_vectors<1, 4>(const float*, float*);
template __global__ void read_vectors<4, 4>(const float*, float*);
template __global__ void read_vectors<1, 16>(const float*, float*);

// Stores by index and loads by address, with a bit flipped in both. There is room for the loads to go wrong.
template <int alignment, bool tile_is_first>
__global__ void flip_a_bit(const float* x, float* out) {
  __shared__ volatile float before[tile_is_first ? 256 : 4];
  __shared__ __align__(alignment) float tile[256];
  __shared__ volatile float after[4];
  before[0] = after[0] = 0;
  tile[threadIdx.x] = tile[128 + threadIdx.x] = 0;
  __syncthreads();
  tile[64 + (threadIdx.x ^ 16)] = x[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = load_shared(shared_address(tile + 64 + threadIdx.x) ^ 64);
}
template __global__ void flip_a_bit<16, false>(const float*, float*);
template __global__ void flip_a_bit<16, true>(const float*, float*);
template __global__ void flip_a_bit<128, false>(const float*, float*);

__global__ void round_up(const float* x, float* out) {
  __shared__ volatile float other[5];
  __shared__ volatile double another;
  extern __shared__ char dynamic[];
  other[0] = another = 0;
  auto* tile = reinterpret_cast<float*>(dynamic + (-shared_address(dynamic) & 1023));
  tile[threadIdx.x ^ 16] = x[threadIdx.x];
  __syncthreads();
  out[threadIdx.x] = load_shared(shared_address(tile + threadIdx.x) ^ 64);
}

// Flags. CTA 0 hands a value to the last CTA.

#define LOAD(order, flag)                                                        \
  ({                                                                             \
    int v;                                                                       \
    asm volatile("ld." order ".u32 %0, [%1];" : "=r"(v) : "l"(flag) : "memory"); \
    v;                                                                           \
  })
#define STORE(order, flag, value) asm volatile("st." order ".u32 [%0], %1;" ::"l"(flag), "n"(value) : "memory")
#define HAND_OVER(name, signal, wait)                                          \
  __global__ void name(const float* x, float* out, float* stage, int* flags) { \
    volatile int* flag = flags;                                                \
    if (blockIdx.x == 0) {                                                     \
      *stage = *x;                                                             \
      signal;                                                                  \
    } else {                                                                   \
      wait;                                                                    \
      *out = *stage;                                                           \
    }                                                                          \
  }
#define SPIN(order)                \
  while (LOAD(order, flag) != 1) { \
  }
HAND_OVER(
    volatile_unreleased, *flag = 1, while (*flag == 0) {} __threadfence())
HAND_OVER(
    volatile_unacquired, __threadfence(); *flag = 1, while (*flag == 0) {} asm volatile("" ::
                                                                                            : "memory"))
HAND_OVER(acquire_another, STORE("release.gpu", flag, 1), SPIN("relaxed.gpu") LOAD("acquire.gpu", flag + 1))
HAND_OVER(acquire_in_cta, STORE("release.gpu", flag, 1), SPIN("relaxed.gpu") LOAD("acquire.cta", flag))
HAND_OVER(release_another, STORE("release.gpu", flag + 1, 0); STORE("relaxed.gpu", flag, 1), SPIN("acquire.gpu"))
HAND_OVER(release_too_early, STORE("release.gpu", flag, 0); *stage = x[1];
          STORE("relaxed.gpu", flag, 1), SPIN("acquire.gpu"))
HAND_OVER(
    relay_by_exchange, STORE("release.gpu", flag, 2), if (blockIdx.x == 1) {
      while (LOAD("relaxed.gpu", flag) == 0) {
      }
      atomicExch(flags, 1);
      return;
    } SPIN("acquire.gpu"))
HAND_OVER(
    relay_by_store, STORE("release.gpu", flag, 2), if (blockIdx.x == 1) {
      while (LOAD("relaxed.gpu", flag) == 0) {
      }
      STORE("relaxed.gpu", flag, 1);
      return;
    } SPIN("acquire.gpu"))

__global__ void add_under_lock(const float* x, volatile float* total, int* lock) {
  while (atomicCAS(lock, 0, 1) != 0) {
  }
  __threadfence();
  *total += x[blockIdx.x];
  __threadfence();
  *static_cast<volatile int*>(lock) = 0;
}

__global__ void flag_in_shared_memory(const float* x, float* out) {
  __shared__ volatile int flag;
  __shared__ float stage;
  if (threadIdx.x == 0) flag = 0;
  __syncthreads();
  if (threadIdx.x == 0) {
    stage = *x;
    __threadfence_block();
    flag = 1;
  } else if (threadIdx.x == 32) {
    while (flag == 0) {
    }
    __threadfence_block();
    *out = stage;
  }
}
