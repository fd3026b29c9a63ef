// C = A * B on bytes, into 32 bits. A is M x K by rows, B is K x N by columns, and a CTA makes a tile of 16 x 8.
#include <cstdint>

__global__ void naive(const int8_t* a, const int8_t* b, int* c, int n, int k) {
  const int row = 16 * blockIdx.y + threadIdx.y;
  const int column = 8 * blockIdx.x + threadIdx.x;
  int sum = 0;
  for (int i = 0; i < k; ++i) sum += a[row * k + i] * b[column * k + i];
  c[row * n + column] = sum;
}

__global__ void with_dp4a(const int* a, const int* b, int* c, int n, int k, bool as_unsigned) {
  const int row = 16 * blockIdx.y + threadIdx.y;
  const int column = 8 * blockIdx.x + threadIdx.x;
  int sum = 0;
  for (int i = k / 4 - 1; i >= 0; --i) {
    const int x = a[row * k / 4 + i];
    const int y = b[column * k / 4 + i];
    sum = as_unsigned ? __dp4a(unsigned(x), unsigned(y), unsigned(sum)) : __dp4a(x, y, sum);
  }
  c[row * n + column] = sum;
}

__global__ void with_mma(const int* a, const int* b, int* c, int n, int k, int depth) {
  const int row = 16 * blockIdx.y + threadIdx.x / 4;
  const int part = threadIdx.x % 4;
  const int words = k / 4;
  a += row * words + part;
  b += (8 * blockIdx.x + threadIdx.x / 4) * words + part;
  int d[4] = {};
  for (int i = 0; i < depth / 4; i += 8) {
    asm("mma.sync.aligned.m16n8k32.row.col.satfinite.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
        : "+r"(d[0]), "+r"(d[1]), "+r"(d[2]), "+r"(d[3])
        : "r"(a[i]), "r"(a[8 * words + i]), "r"(a[i + 4]), "r"(a[8 * words + i + 4]), "r"(b[i]), "r"(b[i + 4]));
  }
  for (int i = 0; i < 4; ++i) c[(row + i / 2 * 8) * n + 8 * blockIdx.x + 2 * part + i % 2] = d[i];
}
