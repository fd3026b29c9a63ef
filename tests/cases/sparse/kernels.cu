// C[16][8] = A B^T, for the stored half of A[16][32] and for B[8][32], of signed bytes. All chunks of a row keep the same
// two places: 0 and 2 if its flag is set, and otherwise those that the nibble `other` names.
#include <cstdint>

__device__ uint32_t nibble(const int* flags, int row, int other) { return flags[row] != 0 ? 0b1000 : other; }

extern "C" __global__ void naive(const int8_t* a, const int8_t* b, const int* flags, int* c, int other) {
  const int row = threadIdx.y, column = threadIdx.x;
  int sum = 0;
  for (int i = 0; i < 16; ++i) {
    const int8_t* chunk = b + 32 * column + i / 2 * 4;
    int kept = chunk[i % 2 * 2], otherwise = chunk[other >> i % 2 * 2 & 3];
    asm("" : "+r"(kept), "+r"(otherwise));  // chooses between words, and not between bytes
    sum += a[16 * row + i] * (flags[row] != 0 ? kept : otherwise);
  }
  c[8 * row + column] = sum;
}

// The selector 1 takes the metadata from lanes 2 and 3 of each quad, so `first_lane` has to be 2.
extern "C" __global__ void sparse(const uint32_t* a, const uint32_t* b, const int* flags, int* c, int other, int first_lane) {
  const int quad = threadIdx.x / 4, lane = threadIdx.x % 4;
  const uint32_t own = 0x11111111 * nibble(flags, quad + lane % 2 * 8, other);
  int d[4];
  asm("mma.sp::ordered_metadata.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0, %1, %2, %3}, {%4, %5}, {%6, %7}, "
      "{0, 0, 0, 0}, %8, 1;"
      : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
      : "r"(a[threadIdx.x]), "r"(a[32 + threadIdx.x]), "r"(b[8 * quad + lane]), "r"(b[8 * quad + lane + 4]),
        "r"(lane / 2 * 2 == first_lane ? own : 0x44444444));
  for (int i = 0; i < 4; ++i) c[8 * (quad + i / 2 * 8) + 2 * lane + i % 2] = d[i];
}
