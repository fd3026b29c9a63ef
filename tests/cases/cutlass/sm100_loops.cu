// d = 2 a b + 3 c by loops, with a and d by rows and b by columns.
#include <cuda_fp16.h>

extern "C" __global__ void dense(const __half* a, const __half* b, const float* c, float* d, int n, int k) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) return;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[column * k + i]);
  d[row * n + column] = 2 * sum + 3 * c[row * n + column];
}
