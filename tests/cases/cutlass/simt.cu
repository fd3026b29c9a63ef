// CUTLASS's default SIMT GEMM: tiles of 128 x 128 x 8, in two stages.
#include "gemm.cuh"

using Gemm = cutlass::gemm::device::Gemm<float, Rows, float, Columns, float, Rows>;

void gemm(const float* a, const float* b, const float* c, float* d, int m, int n, int k, int ldb, int k_given) {
  run_gemm<Gemm>(a, b, c, d, m, n, k, ldb, k_given);
}

void naive(const float* a, const float* b, const float* c, float* d, int m, int n, int k) { run_loop(a, b, c, d, m, n, k); }
