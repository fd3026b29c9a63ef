// d = 2 a b + 3 c by cuBLASLt, with a and d by rows and b by columns. It takes matrices by columns, and so computes the
// transpose of d.
#include <cublasLt.h>

static cublasLtMatrixLayout_t matrix(cudaDataType type, int rows, int columns) {
  cublasLtMatrixLayout_t layout;
  cublasLtMatrixLayoutCreate(&layout, type, rows, columns, rows);
  return layout;
}

static void product(cudaDataType type, const void* a, const void* b, cublasLtMatmulMatrixScale_t mode,
                    const void* a_scales, const void* b_scales, const float* c, float* d, int m, int n, int k) {
  cublasLtHandle_t handle;
  cublasLtCreate(&handle);
  cublasLtMatmulDesc_t operation;
  cublasLtMatmulDescCreate(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
  const auto set = [&](cublasLtMatmulDescAttributes_t attribute, auto value) {
    cublasLtMatmulDescSetAttribute(operation, attribute, &value, sizeof value);
  };
  set(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
  if (a_scales != nullptr) {
    set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode);
    set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, b_scales);
    set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, a_scales);
  }
  const float alpha = 2, beta = 3;
  const cublasLtMatrixLayout_t result = matrix(CUDA_R_32F, n, m);
  cublasLtMatmul(handle, operation, &alpha, b, matrix(type, k, n), a, matrix(type, k, m), &beta, c, result, d, result,
                 nullptr, nullptr, 0, nullptr);
}

void dense(const void* a, const void* b, const float* c, float* d, int m, int n, int k) {
  product(CUDA_R_16F, a, b, {}, nullptr, nullptr, c, d, m, n, k);
}

void nvfp4(const void* a, const void* b, const void* a_scales, const void* b_scales, const float* c, float* d, int m,
           int n, int k) {
  product(CUDA_R_4F_E2M1, a, b, CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, a_scales, b_scales, c, d, m, n, k);
}
