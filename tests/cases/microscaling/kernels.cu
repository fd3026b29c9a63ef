// C = (A * scales of A) (B * scales of B)^T, for A[m][k] and B[n][k] of 4 bits, two to a byte with the low nibble first.
#include <cuda_fp4.h>

#include <cstdint>

using Bytes = const uint8_t*;

__device__ float fp4(Bytes row, int k) {
  __nv_fp4_e2m1 x;
  x.__x = row[k / 2] >> k % 2 * 4 & 15;
  return float(x);
}

// The ways in which a reference may decode a scale.
enum Scale { kE4m3, kE8m0, kPower, kExponentField };
template <Scale kScale>
__device__ float scale(uint8_t byte) {
  if (kScale == kPower) return exp2f(float(byte) - 127.0f);
  if (kScale == kExponentField) return __uint_as_float(byte << 23);
  if (kScale == kE4m3) return float(*reinterpret_cast<__nv_fp8_e4m3*>(&byte));
  return float(*reinterpret_cast<__nv_fp8_e8m0*>(&byte));
}

// A thread for each cell. It scales each block's sum, or else each element.
template <Scale kScale, bool kBySums>
__global__ void naive(Bytes a, Bytes b, Bytes sa, Bytes sb, float* c, int n, int depth) {
  constexpr int kBlock = kScale == kE4m3 ? 16 : 32;
  const int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  a += row * (depth / 2), b += column * (depth / 2), sa += row * (depth / kBlock), sb += column * (depth / kBlock);
  float sum = 0;
  if (kBySums) {
    for (int block = 0; block < depth / kBlock; ++block) {
      float part = 0;
      for (int k = block * kBlock; k < (block + 1) * kBlock; ++k) part += fp4(a, k) * fp4(b, k);
      sum += part * scale<kScale>(sa[block]) * scale<kScale>(sb[block]);
    }
  } else {
    for (int k = 0; k < depth; ++k)
      sum += (fp4(a, k) * scale<kScale>(sa[k / kBlock])) * (fp4(b, k) * scale<kScale>(sb[k / kBlock]));
  }
  c[row * n + column] = sum;
}
template __global__ void naive<kE4m3, false>(Bytes, Bytes, Bytes, Bytes, float*, int, int);
template __global__ void naive<kE8m0, true>(Bytes, Bytes, Bytes, Bytes, float*, int, int);
template __global__ void naive<kPower, false>(Bytes, Bytes, Bytes, Bytes, float*, int, int);
template __global__ void naive<kExponentField, true>(Bytes, Bytes, Bytes, Bytes, float*, int, int);

#define SCALED_MMA(kind, type)                                                                               \
  asm("mma.sync.aligned.m16n8k64.row.col." kind ".f32.e2m1.e2m1.f32." type                                   \
      " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3}, %10, {0, %12}, %11, {0, 0};"         \
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])                                                       \
      : "r"(word(a, 0)), "r"(word(a, 4 * depth)), "r"(word(a, 16)), "r"(word(a, 4 * depth + 16)),            \
        "r"(word(b, 0)), "r"(word(b, 16)), "r"(scales_a), "r"(scales_b), "h"(uint16_t(pair)))

__device__ uint32_t word(Bytes start, int offset) { return *reinterpret_cast<const uint32_t*>(start + offset); }

// A warp for each tile of 16 x 8. Lanes 0 and 1 of a quad hold the scales of A, so `pair` has to be 0.
template <int kBlock>
__global__ void tiles(Bytes a, Bytes b, Bytes sa, Bytes sb, float* c, int n, int depth, int pair) {
  const int quad = threadIdx.x / 4, lane = threadIdx.x % 4;
  const int row = (blockIdx.y * blockDim.z + threadIdx.z) * 16, column = (blockIdx.x * blockDim.y + threadIdx.y) * 8;
  a += (row + quad) * (depth / 2) + 4 * lane, b += (column + quad) * (depth / 2) + 4 * lane;
  sa += (row + quad + (lane == 1 ? 8 : 0)) * (depth / kBlock), sb += (column + quad) * (depth / kBlock);
  float d[4] = {};
  for (int k = 0; k < depth; k += 64, a += 32, b += 32, sa += 64 / kBlock, sb += 64 / kBlock) {
    const uint32_t scales_a = kBlock == 16 ? word(sa, 0) : sa[0] | sa[1] << 8;
    const uint32_t scales_b = kBlock == 16 ? word(sb, 0) : sb[0] | sb[1] << 8;
    if (kBlock == 16) SCALED_MMA("kind::mxf4nvf4.block_scale.scale_vec::4X", "ue4m3");
    if (kBlock == 32) SCALED_MMA("kind::mxf4.block_scale", "ue8m0");
  }
  for (int i = 0; i < 4; ++i) c[(row + quad + i / 2 * 8) * n + column + 2 * lane + i % 2] = d[i];
}
template __global__ void tiles<16>(Bytes, Bytes, Bytes, Bytes, float*, int, int, int);
template __global__ void tiles<32>(Bytes, Bytes, Bytes, Bytes, float*, int, int, int);

extern "C" __global__ void quantise(const float* x, uint8_t* codes) {
  codes[threadIdx.x] = __nv_fp4_e2m1(x[threadIdx.x]).__x;
}

// Ties go to the even code, so `tie` has to be 2.5.
extern "C" __global__ void quantise_by_thresholds(const float* x, uint8_t* codes, float tie) {
  const float size = fabsf(x[threadIdx.x]);
  const int code = (size > 0.25f) + (size >= 0.75f) + (size > 1.25f) + (size >= 1.75f) + (size > tie) + (size >= 3.5f) +
                   (size > 5.0f);
  codes[threadIdx.x] = code | (signbit(x[threadIdx.x]) ? 8 : 0);
}

extern "C" __global__ void dequantise(Bytes codes, float* y) { y[threadIdx.x] = fp4(codes, threadIdx.x); }

__constant__ float kValues[16] = {0, 0.5f, 1, 1.5f, 2, 3, 4, 6, -0.0f, -0.5f, -1, -1.5f, -2, -3, -4, -6};
extern "C" __global__ void dequantise_by_table(Bytes codes, float* y) {
  y[threadIdx.x] = kValues[codes[threadIdx.x / 2] >> threadIdx.x % 2 * 4 & 15];
}
