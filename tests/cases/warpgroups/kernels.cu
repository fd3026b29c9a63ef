// Products by wgmma. An argument plants the fault, so that the file is compiled once.
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

#include "../bulk_copies/sm90.cuh"

enum Fault { kNone, kEarlyRelease, kNoProductWait, kNoProductFence, kNoProxyFence, kOneWarpWaits, kWrongStep, kNoRefence };

// B's element (k, n) is at k * k_stride + n * n_stride.
template <class In, class Out>
__global__ void naive(const In* a, const In* b, Out* c, int m, int n, int depth, int k_stride, int n_stride, int sign) {
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m || column >= n) return;
  Out sum = 0;
  for (int k = 0; k < depth; ++k) sum += Out(a[row * depth + k]) * Out(b[k * k_stride + column * n_stride]);
  c[row * n + column] = sign > 0 ? sum : -sum;
}
#define NAIVE(In, Out) template __global__ void naive(const In*, const In*, Out*, int, int, int, int, int, int)
NAIVE(__half, float);
NAIVE(__nv_bfloat16, float);
NAIVE(__nv_fp8_e4m3, float);
NAIVE(float, float);
NAIVE(signed char, int);

// `swizzle` is in bytes, and 16 for none.
__device__ uint64_t describe(const void* tile, uint64_t leading, uint64_t stride, int swizzle) {
  const uint64_t mode = swizzle == 128 ? 1 : swizzle == 64 ? 2 : swizzle == 32 ? 3 : 0;
  return (shared(tile) & 0x3ffff) >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 62;
}

#define SUMS(c, d) c(d[0]), c(d[1]), c(d[2]), c(d[3]), c(d[4]), c(d[5]), c(d[6]), c(d[7])
#define PRODUCT(form, rest, c, d, a, b)                                                                    \
  asm volatile("wgmma.mma_async.sync.aligned.m64n16" form " {%0, %1, %2, %3, %4, %5, %6, %7}, %8, %9, " rest ";" \
               : SUMS(c, d) : "l"(a), "l"(b) : "memory")
#define WAIT(pending, c, d) asm volatile("wgmma.wait_group.sync.aligned " #pending ";" : SUMS(c, d) : : "memory")

__device__ int row_of(int element) { return threadIdx.x / 32 * 16 + threadIdx.x % 32 / 4 + element / 2 % 2 * 8; }
__device__ int column_of(int element) { return element / 4 * 8 + threadIdx.x % 4 * 2 + element % 2; }

// A producer warp feeds a warpgroup through two stages. A CTA makes 64 x 16 of C, 64 deep at a time; B is row-major.
extern "C" __global__ void pipelined(const __grid_constant__ Map a, const __grid_constant__ Map b,
                                     const __grid_constant__ Map c, int depth, int fault) {
  __shared__ alignas(1024) __half a_tiles[2][64 * 64], b_tiles[2][64 * 16];
  __shared__ alignas(128) float c_tile[64][16];
  __shared__ uint64_t full[2], empty[2];
  const int t = threadIdx.x, steps = (depth + 63) / 64;
  if (t < 2) init(&full[t], 1), init(&empty[t], 1);
  __syncthreads();
  if (t >= 128) {
    if (!elected()) return;
    for (int step = 0; step < steps; ++step) {
      const int stage = step % 2;
      wait(&empty[stage], step / 2 % 2 ^ 1);
      arrive_expecting(&full[stage], sizeof a_tiles[0] + sizeof b_tiles[0]);
      load_tile(a_tiles[stage], &a, 64 * step, 64 * blockIdx.y, &full[stage]);
      load_tile(b_tiles[stage], &b, 16 * blockIdx.x, 64 * step, &full[stage]);
    }
    return;
  }
  float d[8] = {};
  for (int step = 0; step < steps; ++step) {
    const int stage = step % 2;
    if (fault != kOneWarpWaits || t < 32) wait(&full[stage], step / 2 % 2);
    if (fault != kNoProductFence) PTX("wgmma.fence.sync.aligned;");
    for (int k = 0; k < 64; k += 16) {
      PRODUCT("k16.f32.f16.f16", "1, 1, 1, 0, 1", "+f", d,
              describe(a_tiles[stage] + (fault == kWrongStep ? k / 2 : k), 16, 1024, 128),
              describe(b_tiles[stage] + 16 * k, 16, 256, 32));
    }
    PTX("wgmma.commit_group.sync.aligned;");
    if (fault != kEarlyRelease) WAIT(1, "+f", d);
    if (step > 0 && t == 0) arrive(&empty[stage ^ 1]);
  }
  if (fault != kNoProductWait) WAIT(0, "+f", d);
  for (int i = 0; i < 8; ++i) c_tile[row_of(i)][column_of(i)] = d[i];
  if (fault != kNoProxyFence) fence_proxy();
  PTX("bar.sync 1, 128;");
  if (t != 0) return;
  store_tile(&c, 16 * blockIdx.x, 64 * blockIdx.y, c_tile);
  finish_reading();
}

// Lines of 32 bytes, as blocks of 8 lines by 16 bytes with no swizzle.
template <class In>
__device__ uint64_t stage(In* tile, const In* from, int lines, int fault) {
  constexpr int kChunk = 16 / sizeof(In);
  for (int i = threadIdx.x; i < lines * 2 * kChunk; i += 128) {
    const int line = i / (2 * kChunk), k = i % (2 * kChunk);
    tile[(line / 8 * 16 + k / kChunk * 8 + line % 8) * kChunk + k % kChunk] = from[i];
  }
  if (fault != kNoProxyFence) fence_proxy();
  __syncthreads();
  return describe(tile, 128, 256, 16);
}

// One product of A[64][32 bytes] and B[16][32 bytes], into sums that start uninitialised.
#define ONE_PRODUCT(name, In, Out, form, rest, c)                                 \
  extern "C" __global__ void name(const In* a, const In* b, Out* out, int fault) { \
    __shared__ alignas(128) char a_tile[64 * 32], b_tile[16 * 32];                \
    const uint64_t left = stage(reinterpret_cast<In*>(a_tile), a, 64, fault);     \
    const uint64_t right = stage(reinterpret_cast<In*>(b_tile), b, 16, fault);    \
    Out d[8];                                                                     \
    PTX("wgmma.fence.sync.aligned;");                                             \
    PRODUCT(form, rest, "=" c, d, left, right);                                   \
    PTX("wgmma.commit_group.sync.aligned;");                                      \
    WAIT(0, "+" c, d);                                                            \
    for (int i = 0; i < 8; ++i) out[16 * row_of(i) + column_of(i)] = d[i];        \
  }
ONE_PRODUCT(negated_bf16, __nv_bfloat16, float, "k16.f32.bf16.bf16", "0, 1, -1, 0, 0", "f")
ONE_PRODUCT(one_tf32, float, float, "k8.f32.tf32.tf32", "0, 1, 1", "f")
ONE_PRODUCT(one_e4m3, __nv_fp8_e4m3, float, "k32.f32.e4m3.e4m3", "0, 1, 1", "f")
ONE_PRODUCT(one_s8, signed char, int, "k32.s32.s8.s8", "0", "r")

// A is in registers, and the sums are halves.
extern "C" __global__ void from_registers(const __half* a, const __half* b, float* out, int fault) {
  __shared__ alignas(128) __half b_tile[16 * 16];
  const uint64_t right = stage(b_tile, b, 16, fault);
  uint32_t x[4], d[4] = {};
  if (fault == kNoRefence) PTX("wgmma.fence.sync.aligned;");
  for (int i = 0; i < 4; ++i) x[i] = *reinterpret_cast<const uint32_t*>(a + 16 * row_of(2 * i) + column_of(2 * i));
  if (fault != kNoRefence) PTX("wgmma.fence.sync.aligned;");
  asm volatile(
      "wgmma.mma_async.sync.aligned.m64n16k16.f16.f16.f16 {%0, %1, %2, %3}, {%4, %5, %6, %7}, %8, 1, 1, 1, 0;"
      "wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
      : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3]) : "r"(x[0]), "r"(x[1]), "r"(x[2]), "r"(x[3]), "l"(right) : "memory");
  for (int i = 0; i < 8; ++i) out[16 * row_of(i) + column_of(i)] = __ushort_as_half(d[i / 2] >> i % 2 * 16);
}
