// CUTLASS's multistage tensor-op GEMM: cp.async in three stages, swizzled tiles, ldmatrix and mma.m16n8k16.
#include "gemm.cuh"

using Half = cutlass::half_t;
using Gemm = cutlass::gemm::device::Gemm<Half, Rows, Half, Columns, float, Rows, float, cutlass::arch::OpClassTensorOp,
                                         cutlass::arch::Sm80, Tile<128, 128, 32>, Tile<64, 64, 32>, Tile<16, 8, 16>,
                                         cutlass::epilogue::thread::LinearCombination<float, 4>,
                                         cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, 3>;

void gemm(const Half* a, const Half* b, const float* c, float* d, int m, int n, int k, int ldb, int k_given) {
  run_gemm<Gemm>(a, b, c, d, m, n, k, ldb, k_given);
}

void naive(const Half* a, const Half* b, const float* c, float* d, int m, int n, int k) { run_loop(a, b, c, d, m, n, k); }
