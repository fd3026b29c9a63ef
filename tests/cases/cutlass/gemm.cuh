// d = 2 a b + 3 c, with a and d by rows and b by columns: through CUTLASS's device interface, and by a loop.
#include <cutlass/gemm/device/gemm.h>

using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
template <int M, int N, int K>
using Tile = cutlass::gemm::GemmShape<M, N, K>;

// `ldb` and `k_given` are k, unless the caller is mistaken.
template <class Gemm, class T>
void run_gemm(const T* a, const T* b, const float* c, float* d, int m, int n, int k, int ldb, int k_given) {
  Gemm()({{m, n, k_given}, {a, k}, {b, ldb}, {c, n}, {d, n}, {2, 3}});
}

template <class T>
__global__ void gemm_loop(const T* a, const T* b, const float* c, float* d, int n, int k) {
  const int row = blockIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
  if (column >= n) return;
  float sum = 0;
  for (int i = 0; i < k; ++i) sum += float(a[row * k + i]) * float(b[column * k + i]);
  d[row * n + column] = 2 * sum + 3 * c[row * n + column];
}

template <class T>
void run_loop(const T* a, const T* b, const float* c, float* d, int m, int n, int k) {
  gemm_loop<<<dim3((n + 31) / 32, m), 32>>>(a, b, c, d, n, k);
}
