// Tensor copies in the modes of im2col and of four rows, and of packed values. Each tile goes to `out` as it lies in
// shared memory.
#include "../bulk_copies/sm90.cuh"

#define LOAD "cp.async.bulk.tensor."
#define INTO_SHARED ".shared::cluster.global.mbarrier::complete_tx::bytes"

// Gives the tile once `copy` has brought `bytes` into it.
template <class Copy>
__device__ const uint8_t* loaded(int bytes, Copy copy) {
  __shared__ alignas(1024) uint8_t tile[1024];
  __shared__ uint64_t full;
  if (threadIdx.x == 0) {
    init(&full, 1);
    fence_proxy();
    arrive_expecting(&full, bytes);
    copy(shared(tile), shared(&full));
  }
  __syncthreads();
  wait(&full, 0);
  return tile;
}

// For a filter of 3 x 3 that moves by 2 over x[images][5][6][4], with a border of 1: 3 x 3 positions in each image.
// A CTA takes 8 positions, and one tap of the filter.
extern "C" __global__ void patches_naive(const float* x, float* out, int images) {
  const int position = 8 * blockIdx.x + threadIdx.x / 4, image = position / 9;
  const int h = position / 3 % 3 * 2 - 1 + blockIdx.y / 3, w = position % 3 * 2 - 1 + blockIdx.y % 3;
  const bool is_inside = image < images && h >= 0 && h < 5 && w >= 0 && w < 6;
  out[(blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x] = is_inside ? x[((image * 5 + h) * 6 + w) * 4 + threadIdx.x % 4] : 0;
}

extern "C" __global__ void patches(const __grid_constant__ Map map, float* out) {
  const int first = 8 * blockIdx.x;
  const uint8_t* tile = loaded(128, [&](uint32_t to, uint32_t full) {
    PTX(LOAD "4d" INTO_SHARED ".im2col [%0], [%1, {0, %2, %3, %4}], [%5], {%6, %7};", "r"(to), "l"(&map),
        "r"(first % 3 * 2 - 1), "r"(first / 3 % 3 * 2 - 1), "r"(first / 9), "r"(full), "h"(uint16_t(blockIdx.y % 3)),
        "h"(uint16_t(blockIdx.y / 3)));
  });
  out[(blockIdx.y * gridDim.x + blockIdx.x) * 32 + threadIdx.x] = reinterpret_cast<const float*>(tile)[threadIdx.x];
}

// Row to[i] of out[rows][8] becomes row from[i] of x[rows][8], or zeros if there is no such row.
extern "C" __global__ void rows_naive(const float* x, float* out, const int* from, const int* to, int rows) {
  const int i = 4 * blockIdx.x + threadIdx.x / 8, column = threadIdx.x % 8;
  if (to[i] < rows) out[8 * to[i] + column] = from[i] >= 0 && from[i] < rows ? x[8 * from[i] + column] : 0;
}

extern "C" __global__ void rows(const __grid_constant__ Map x, const __grid_constant__ Map out, const int* from,
                                const int* to) {
  from += 4 * blockIdx.x, to += 4 * blockIdx.x;
  const uint8_t* tile = loaded(128, [&](uint32_t target, uint32_t full) {
    PTX(LOAD "2d" INTO_SHARED ".tile::gather4 [%0], [%1, {0, %2, %3, %4, %5}], [%6];", "r"(target), "l"(&x), "r"(from[0]),
        "r"(from[1]), "r"(from[2]), "r"(from[3]), "r"(full));
  });
  PTX("cp.async.bulk.tensor.2d.global.shared::cta.tile::scatter4.bulk_group [%0, {0, %1, %2, %3, %4}], [%5];", "l"(&out),
      "r"(to[0]), "r"(to[1]), "r"(to[2]), "r"(to[3]), "r"(shared(tile)));
  finish_reading();
}

// A CTA takes 8 rows of 128 values. Of each `period` bytes that shared memory has for them, `used` are no padding.
extern "C" __global__ void packed_naive(const uint8_t* x, uint8_t* out, int used) {
  const int i = (threadIdx.y * gridDim.x + blockIdx.x) * 8 * used + threadIdx.x;
  out[i] = x[i];
}

// The swizzle exchanges atoms of `atom` bytes, or is none for 128.
extern "C" __global__ void packed(const __grid_constant__ Map map, uint8_t* out, int used, int period, int atom, int skew) {
  const uint8_t* tile = loaded(64 * used, [&](uint32_t to, uint32_t full) {
    PTX(LOAD "2d" INTO_SHARED " [%0], [%1, {%2, 0}], [%3];", "r"(to), "l"(&map), "r"(128 * blockIdx.x), "r"(full));
  });
  for (int row = 0; row < 8; ++row) {
    const int byte = threadIdx.x / used * period + threadIdx.x % used + skew;
    out[(row * gridDim.x + blockIdx.x) * 8 * used + threadIdx.x] = tile[8 * period * row + (byte ^ row * atom % 128)];
  }
}
