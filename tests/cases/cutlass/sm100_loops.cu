// d = 2 a b + 3 c by loops, with a and d by rows and b by columns.
#include <cuda_fp16.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

extern "C" __global__ void dense(const __half* a, const __half* b, const float* c, float* d, int n, int k) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) return;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[column * k + i]);
  d[row * n + column] = 2 * sum + 3 * c[row * n + column];
}

// The scales lie in tiles of 128 lines by 4 blocks, as cuBLASLt has them too.
template <class Scale>
__device__ float scale(const Scale* scales, int line, int block, int blocks) {
  return float(scales[(line / 128 * (blocks / 4) + block / 4) * 512 + line % 32 * 16 + line % 128 / 32 * 4 + block % 4]);
}

__device__ float element(const __nv_fp8_e4m3* line, int i) { return float(line[i]); }
__device__ float element(const unsigned char* line, int i) {
  __nv_fp4_e2m1 x;
  x.__x = line[i / 2] >> i % 2 * 4 & 15;
  return float(x);
}

template <int kBlock, int kPerByte, class In, class Scale>
__device__ void scaled(const In* a, const In* b, const Scale* sa, const Scale* sb, const float* c, float* d, int n, int k) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x, blocks = k / kBlock;
  a += row * (k / kPerByte), b += column * (k / kPerByte);
  float sum = 0;
  for (int block = 0; block < blocks; ++block) {
    const float left = scale(sa, row, block, blocks), right = scale(sb, column, block, blocks);
    for (int i = block * kBlock; i < (block + 1) * kBlock; ++i) sum += (element(a, i) * left) * (element(b, i) * right);
  }
  d[row * n + column] = 2 * sum + 3 * c[row * n + column];
}

extern "C" __global__ void mxfp8(const __nv_fp8_e4m3* a, const __nv_fp8_e4m3* b, const __nv_fp8_e8m0* sa,
                                 const __nv_fp8_e8m0* sb, const float* c, float* d, int n, int k) {
  scaled<32, 1>(a, b, sa, sb, c, d, n, k);
}

extern "C" __global__ void nvfp4(const unsigned char* a, const unsigned char* b, const __nv_fp8_e4m3* sa,
                                 const __nv_fp8_e4m3* sb, const float* c, float* d, int n, int k) {
  scaled<16, 2>(a, b, sa, sb, c, d, n, k);
}
