// cuBLAS's handles, its products of real matrices and vectors, and its copies.
#if CUBLAS_VER_MAJOR >= 12

namespace {

struct Blas {
  cudaStream_t stream = nullptr;
  cublasPointerMode_t pointers = CUBLAS_POINTER_MODE_HOST;
  cublasMath_t math = CUBLAS_DEFAULT_MATH;
  cublasAtomicsMode_t atomics = CUBLAS_ATOMICS_NOT_ALLOWED;
  Workspace workspace;
};
std::map<const void*, Blas> blas_handles;

Blas& blas(const void* handle) {
  if (blas_handles.count(handle) == 0) refuse("the handle of cuBLAS was never created, or has been destroyed");
  return blas_handles[handle];
}

/// A matrix and its leading dimension, or a vector and its increment.
struct Argument {
  Operand operand;
  std::int64_t step;

  Argument(const void* address, int type, std::int64_t step, std::int64_t batch = 0)
      : operand(at(address, element_of(type))), step(step) {
    operand.batch = batch;
  }

  /// Its address is that of an array of pointers.
  Argument listed() && { return operand.kind = Kind::listed, *this; }

  /// As a matrix of `height` by `width` after the operation, whose indices are `down` and `across`.
  Operand matrix(const char* name, int operation, Stride down, std::int64_t height, Stride across,
                 std::int64_t width) const {
    const bool is_turned = is_transposed(operation);
    check_leading(name, step, is_turned ? width : height);
    return is_turned ? with_strides(operand, across, down, step) : with_strides(operand, down, across, step);
  }

  /// With a negative increment, BLAS starts at the far end.
  Operand vector(Stride along, std::int64_t length) const {
    Operand result = operand;
    result.*along = step;
    if (step >= 0) return result;
    if (operand.kind == Kind::listed) not_modelled("a negative increment with an array of pointers");
    result.word -= (length - 1) * step * bits_of(operand.element) / 8;
    return result;
  }
};

/// One call, as it is put together.
struct BlasCall {
  const char* function;
  const Blas& state;
  Product product;

  BlasCall(const char* function, cublasHandle_t handle, int compute, const void* alpha, const void* beta)
      : function(function), state(blas(handle)), product(computed_in(compute, state.math)) {
    product.alpha = coefficient(alpha, product.scaling, state.pointers == CUBLAS_POINTER_MODE_DEVICE);
    product.beta = coefficient(beta, product.scaling, state.pointers == CUBLAS_POINTER_MODE_DEVICE);
  }

  cublasStatus_t finish(std::int64_t rows, std::int64_t columns, std::int64_t terms, std::int64_t batches = 1) {
    product.rows = rows;
    product.columns = columns;
    product.terms = terms;
    product.batches = batches;
    return enqueue(function, product, state.stream, state.workspace);
  }

  /// Only products of matrices use the tensor cores.
  void keep_factors() { product.factors = Element::f32; }

  cublasStatus_t gemm(int of_a, int of_b, std::int64_t m, std::int64_t n, std::int64_t k, Argument a, Argument b,
                      Argument c, std::int64_t batches = 1) {
    product.a = a.matrix("lda", of_a, &Operand::row, m, &Operand::term, k);
    product.b = b.matrix("ldb", of_b, &Operand::term, k, &Operand::column, n);
    product.c = product.d = c.matrix("ldc", CUBLAS_OP_N, &Operand::row, m, &Operand::column, n);
    if (!has_usual_types(product)) refuse("cuBLAS does not support this mix of data types and compute type");
    if (product.sum == Element::s32 && (a.step | b.step | a.operand.word | b.operand.word) % 4 != 0)
      refuse("cuBLAS needs matrices of int8, and their leading dimensions, to be aligned to 4 bytes");
    return finish(m, n, k, batches);
  }

  cublasStatus_t gemv(int operation, std::int64_t m, std::int64_t n, Argument a, Argument x, Argument y,
                      std::int64_t batches = 1) {
    if (x.step == 0 || y.step == 0) refuse("cuBLAS refuses this call: incx or incy is 0");
    if (is_transposed(operation)) std::swap(m, n);
    keep_factors();
    product.a = a.matrix("lda", operation, &Operand::row, m, &Operand::term, n);
    product.b = x.vector(&Operand::term, n);
    product.c = product.d = y.vector(&Operand::row, m);
    // As in BLAS, an empty matrix leaves y as it is.
    return finish(m, n == 0 ? 0 : 1, n, batches);
  }

  cublasStatus_t geam(int of_a, int of_b, std::int64_t m, std::int64_t n, Argument a, Argument b, Argument c) {
    const auto is_moved = [&](const Argument& input, int operation, const Operand& factor) {
      return !is_zero(factor) && input.operand.word == c.operand.word &&
             (is_transposed(operation) || input.step != c.step);
    };
    if (is_moved(a, of_a, product.alpha) || is_moved(b, of_b, product.beta))
      refuse("cuBLAS refuses this call: in place, geam needs CUBLAS_OP_N and equal leading dimensions");
    product.a = a.matrix("lda", of_a, &Operand::row, m, &Operand::column, n);
    product.c = b.matrix("ldb", of_b, &Operand::row, m, &Operand::column, n);
    product.d = c.matrix("ldc", CUBLAS_OP_N, &Operand::row, m, &Operand::column, n);
    return elementwise(m, n);
  }

  cublasStatus_t ger(std::int64_t m, std::int64_t n, Argument x, Argument y, Argument a) {
    if (x.step == 0 || y.step == 0) refuse("cuBLAS refuses this call: incx or incy is 0");
    keep_factors();
    product.beta = {};
    product.a = x.vector(&Operand::row, m);
    product.b = y.vector(&Operand::column, n);
    product.c = product.d = a.matrix("lda", CUBLAS_OP_N, &Operand::row, m, &Operand::column, n);
    return finish(m, n, 1);
  }

  cublasStatus_t axpy(std::int64_t n, Argument x, Argument y) {
    product.beta = {};
    product.a = x.vector(&Operand::row, n);
    product.c = product.d = y.vector(&Operand::row, n);
    return elementwise(std::max<std::int64_t>(n, 0), 1);
  }

  /// Unlike a beta of 0, an alpha of 0 does not keep x from being read.
  cublasStatus_t scal(std::int64_t n, Argument x) {
    product.d_scale = std::exchange(product.alpha, {});
    product.beta = {};
    product.c = product.d = x.vector(&Operand::row, n);
    return elementwise(x.step > 0 ? std::max<std::int64_t>(n, 0) : 0, 1);
  }

  cublasStatus_t elementwise(std::int64_t rows, std::int64_t columns) {
    keep_factors();
    product.works_in_place = 1;
    return finish(rows, columns, 1);
  }
};

cublasStatus_t dot(const char* function, cublasHandle_t handle, std::int64_t n, Argument x, Argument y, void* result) {
  const Blas& state = blas(handle);
  if (state.pointers == CUBLAS_POINTER_MODE_HOST) give_up("has cuBLAS give a dot product of device data to the host");
  Product product;
  product.sum = product.scaling = x.operand.element;
  product.terms = std::max<std::int64_t>(n, 0);
  product.a = x.vector(&Operand::term, n);
  product.b = y.vector(&Operand::term, n);
  product.d = at(result, product.sum);
  return enqueue(function, product, state.stream, state.workspace);
}

/// With no stream, the copy is synchronous.
cublasStatus_t copy_matrix(std::int64_t rows, std::int64_t columns, std::int64_t size, const void* from,
                           std::int64_t from_step, void* to, std::int64_t to_step, cudaMemcpyKind kind,
                           const cudaStream_t* stream = nullptr) {
  if (std::min(rows, columns) < 0 || std::min({size, from_step, to_step}) <= 0)
    refuse("cuBLAS refuses this copy: a size is negative, or a step is not positive");
  if (from_step == rows && to_step == rows) from_step = to_step = rows *= std::exchange(columns, 1);
  const auto bytes = [&](std::int64_t elements) { return static_cast<std::size_t>(elements * size); };
  if (stream == nullptr) {
    cudaMemcpy2D(to, bytes(to_step), from, bytes(from_step), bytes(rows), columns, kind);
  } else {
    cudaMemcpy2DAsync(to, bytes(to_step), from, bytes(from_step), bytes(rows), columns, kind, *stream);
  }
  return kDone;
}

}  // namespace

extern "C" {

cublasStatus_t cublasCreate_v2(cublasHandle_t* handle) {
  *handle = reinterpret_cast<cublasHandle_t>(++last_handle);
  return blas_handles[*handle] = {}, kDone;
}
cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
  if (blas_handles.erase(handle) == 0) return CUBLAS_STATUS_NOT_INITIALIZED;
  return without_throwing(cudaDeviceSynchronize), kDone;
}
cublasStatus_t cublasGetVersion_v2(cublasHandle_t, int* version) { return *version = CUBLAS_VERSION, kDone; }
cublasStatus_t cublasGetProperty(libraryPropertyType part, int* value) {
  return *value = std::array{CUBLAS_VER_MAJOR, CUBLAS_VER_MINOR, CUBLAS_VER_PATCH}.at(part), kDone;
}
const char* cublasGetStatusName(cublasStatus_t status) {
  return status == kDone ? "CUBLAS_STATUS_SUCCESS" : "CUBLAS_STATUS_ERROR";
}
const char* cublasGetStatusString(cublasStatus_t status) { return status == kDone ? "success" : "an error of cuBLAS"; }

cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
  blas(handle).workspace = {};
  return blas(handle).stream = stream, kDone;
}
cublasStatus_t cublasGetStream_v2(cublasHandle_t handle, cudaStream_t* stream) {
  return *stream = blas(handle).stream, kDone;
}
cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void* start, std::size_t bytes) {
  if (number(start) % 256 != 0) refuse("cuBLAS needs its workspace to be aligned to 256 bytes");
  return blas(handle).workspace = {start, start != nullptr ? bytes : 0}, kDone;
}
cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
  if (unsigned(mode) > CUBLAS_POINTER_MODE_DEVICE) refuse("the pointer mode is none of the enumerators");
  return blas(handle).pointers = mode, kDone;
}
cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t* mode) {
  return *mode = blas(handle).pointers, kDone;
}
cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
  if (unsigned(mode & ~CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION) > CUBLAS_TF32_TENSOR_OP_MATH)
    not_modelled("cuBLAS's math mode " + std::to_string(mode));
  return blas(handle).math = mode, kDone;
}
cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t* mode) { return *mode = blas(handle).math, kDone; }
cublasStatus_t cublasSetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t mode) {
  return blas(handle).atomics = mode, kDone;
}
cublasStatus_t cublasGetAtomicsMode(cublasHandle_t handle, cublasAtomicsMode_t* mode) {
  return *mode = blas(handle).atomics, kDone;
}
cublasStatus_t cublasSetSmCountTarget(cublasHandle_t handle, int) { return blas(handle), kDone; }

// Each family is defined for its types of element, and for indices `I` of 32 bits and, with the suffix _64, of 64.

#define KERNEQ_GEMM(name, v2, suffix, I, T, type, compute)                                                           \
  cublasStatus_t name##v2##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m, I n,   \
                                  I k, const T* alpha, const T* a, I lda, const T* b, I ldb, const T* beta, T* c,    \
                                  I ldc) {                                                                           \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                          \
        .gemm(of_a, of_b, m, n, k, {a, type, lda}, {b, type, ldb}, {c, type, ldc});                                  \
  }                                                                                                                  \
  cublasStatus_t name##StridedBatched##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, \
                                              I m, I n, I k, const T* alpha, const T* a, I lda, long long next_a,    \
                                              const T* b, I ldb, long long next_b, const T* beta, T* c, I ldc,       \
                                              long long next_c, I batches) {                                         \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                          \
        .gemm(of_a, of_b, m, n, k, {a, type, lda, next_a}, {b, type, ldb, next_b}, {c, type, ldc, next_c}, batches); \
  }                                                                                                                  \
  cublasStatus_t name##Batched##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m,   \
                                       I n, I k, const T* alpha, const T* const* a, I lda, const T* const* b, I ldb, \
                                       const T* beta, T* const* c, I ldc, I batches) {                               \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                          \
        .gemm(of_a, of_b, m, n, k, Argument(a, type, lda).listed(), Argument(b, type, ldb).listed(),                 \
              Argument(c, type, ldc).listed(), batches);                                                             \
  }

#define KERNEQ_GEMM_EX(suffix, I)                                                                                      \
  cublasStatus_t cublasSgemmEx##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m,     \
                                       I n, I k, const float* alpha, const void* a, cudaDataType a_type, I lda,        \
                                       const void* b, cudaDataType b_type, I ldb, const float* beta, void* c,          \
                                       cudaDataType c_type, I ldc) {                                                   \
    return BlasCall(__func__, handle, CUBLAS_COMPUTE_32F, alpha, beta)                                                 \
        .gemm(of_a, of_b, m, n, k, {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc});                              \
  }                                                                                                                    \
  cublasStatus_t cublasGemmEx##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m, I n, \
                                      I k, const void* alpha, const void* a, cudaDataType a_type, I lda,               \
                                      const void* b, cudaDataType b_type, I ldb, const void* beta, void* c,            \
                                      cudaDataType c_type, I ldc, cublasComputeType_t compute, cublasGemmAlgo_t) {     \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                            \
        .gemm(of_a, of_b, m, n, k, {a, a_type, lda}, {b, b_type, ldb}, {c, c_type, ldc});                              \
  }                                                                                                                    \
  cublasStatus_t cublasGemmStridedBatchedEx##suffix(                                                                   \
      cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m, I n, I k, const void* alpha,         \
      const void* a, cudaDataType a_type, I lda, long long next_a, const void* b, cudaDataType b_type, I ldb,          \
      long long next_b, const void* beta, void* c, cudaDataType c_type, I ldc, long long next_c, I batches,            \
      cublasComputeType_t compute, cublasGemmAlgo_t) {                                                                 \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                            \
        .gemm(of_a, of_b, m, n, k, {a, a_type, lda, next_a}, {b, b_type, ldb, next_b}, {c, c_type, ldc, next_c},       \
              batches);                                                                                                \
  }                                                                                                                    \
  cublasStatus_t cublasGemmBatchedEx##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b,    \
                                             I m, I n, I k, const void* alpha, const void* const* a,                   \
                                             cudaDataType a_type, I lda, const void* const* b, cudaDataType b_type,    \
                                             I ldb, const void* beta, void* const* c, cudaDataType c_type, I ldc,      \
                                             I batches, cublasComputeType_t compute, cublasGemmAlgo_t) {               \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                            \
        .gemm(of_a, of_b, m, n, k, Argument(a, a_type, lda).listed(), Argument(b, b_type, ldb).listed(),               \
              Argument(c, c_type, ldc).listed(), batches);                                                             \
  }

/// `S` is the type of alpha and beta, `In` that of the matrix and x, and `Out` that of y.
#define KERNEQ_GEMV_BATCHED(name, suffix, I, S, In, in, Out, out, compute)                                           \
  cublasStatus_t name##StridedBatched##suffix(cublasHandle_t handle, cublasOperation_t operation, I m, I n,          \
                                              const S* alpha, const In* a, I lda, long long next_a, const In* x,     \
                                              I incx, long long next_x, const S* beta, Out* y, I incy,               \
                                              long long next_y, I batches) {                                         \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                          \
        .gemv(operation, m, n, {a, in, lda, next_a}, {x, in, incx, next_x}, {y, out, incy, next_y}, batches);        \
  }                                                                                                                  \
  cublasStatus_t name##Batched##suffix(cublasHandle_t handle, cublasOperation_t operation, I m, I n, const S* alpha, \
                                       const In* const* a, I lda, const In* const* x, I incx, const S* beta,         \
                                       Out* const* y, I incy, I batches) {                                           \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                          \
        .gemv(operation, m, n, Argument(a, in, lda).listed(), Argument(x, in, incx).listed(),                        \
              Argument(y, out, incy).listed(), batches);                                                             \
  }

#define KERNEQ_PLAIN(prefix, suffix, I, T, type, compute)                                                              \
  KERNEQ_GEMM(prefix##gemm, _v2, suffix, I, T, type, compute)                                                          \
  KERNEQ_GEMV_BATCHED(prefix##gemv, suffix, I, T, T, type, T, type, compute)                                           \
  cublasStatus_t prefix##gemv_v2##suffix(cublasHandle_t handle, cublasOperation_t operation, I m, I n, const T* alpha, \
                                         const T* a, I lda, const T* x, I incx, const T* beta, T* y, I incy) {         \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                            \
        .gemv(operation, m, n, {a, type, lda}, {x, type, incx}, {y, type, incy});                                      \
  }                                                                                                                    \
  cublasStatus_t prefix##geam##suffix(cublasHandle_t handle, cublasOperation_t of_a, cublasOperation_t of_b, I m, I n, \
                                      const T* alpha, const T* a, I lda, const T* beta, const T* b, I ldb, T* c,       \
                                      I ldc) {                                                                         \
    return BlasCall(__func__, handle, compute, alpha, beta)                                                            \
        .geam(of_a, of_b, m, n, {a, type, lda}, {b, type, ldb}, {c, type, ldc});                                       \
  }                                                                                                                    \
  cublasStatus_t prefix##ger_v2##suffix(cublasHandle_t handle, I m, I n, const T* alpha, const T* x, I incx,           \
                                        const T* y, I incy, T* a, I lda) {                                             \
    return BlasCall(__func__, handle, compute, alpha, alpha)                                                           \
        .ger(m, n, {x, type, incx}, {y, type, incy}, {a, type, lda});                                                  \
  }                                                                                                                    \
  cublasStatus_t prefix##axpy_v2##suffix(cublasHandle_t handle, I n, const T* alpha, const T* x, I incx, T* y,         \
                                         I incy) {                                                                     \
    return BlasCall(__func__, handle, compute, alpha, alpha).axpy(n, {x, type, incx}, {y, type, incy});                \
  }                                                                                                                    \
  cublasStatus_t prefix##scal_v2##suffix(cublasHandle_t handle, I n, const T* alpha, T* x, I incx) {                   \
    return BlasCall(__func__, handle, compute, alpha, alpha).scal(n, {x, type, incx});                                 \
  }                                                                                                                    \
  cublasStatus_t prefix##dot_v2##suffix(cublasHandle_t handle, I n, const T* x, I incx, const T* y, I incy,            \
                                        T* result) {                                                                   \
    return dot(__func__, handle, n, {x, type, incx}, {y, type, incy}, result);                                         \
  }

#define KERNEQ_COPIES(prefix, suffix, I, kind)                                                                    \
  cublasStatus_t prefix##Matrix##suffix(I rows, I columns, I size, const void* from, I lda, void* to, I ldb) {    \
    return copy_matrix(rows, columns, size, from, lda, to, ldb, kind);                                            \
  }                                                                                                               \
  cublasStatus_t prefix##MatrixAsync##suffix(I rows, I columns, I size, const void* from, I lda, void* to, I ldb, \
                                             cudaStream_t stream) {                                               \
    return copy_matrix(rows, columns, size, from, lda, to, ldb, kind, &stream);                                   \
  }                                                                                                               \
  cublasStatus_t prefix##Vector##suffix(I n, I size, const void* from, I incx, void* to, I incy) {                \
    return copy_matrix(1, n, size, from, incx, to, incy, kind);                                                   \
  }                                                                                                               \
  cublasStatus_t prefix##VectorAsync##suffix(I n, I size, const void* from, I incx, void* to, I incy,             \
                                             cudaStream_t stream) {                                               \
    return copy_matrix(1, n, size, from, incx, to, incy, kind, &stream);                                          \
  }

#define KERNEQ_FAMILIES(suffix, I)                                                                                 \
  KERNEQ_PLAIN(cublasS, suffix, I, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)                                          \
  KERNEQ_PLAIN(cublasD, suffix, I, double, CUDA_R_64F, CUBLAS_COMPUTE_64F)                                         \
  KERNEQ_GEMM(cublasHgemm, , suffix, I, __half, CUDA_R_16F, CUBLAS_COMPUTE_16F)                                    \
  KERNEQ_GEMM_EX(suffix, I)                                                                                        \
  KERNEQ_GEMV_BATCHED(cublasHSHgemv, suffix, I, float, __half, CUDA_R_16F, __half, CUDA_R_16F, CUBLAS_COMPUTE_32F) \
  KERNEQ_GEMV_BATCHED(cublasHSSgemv, suffix, I, float, __half, CUDA_R_16F, float, CUDA_R_32F, CUBLAS_COMPUTE_32F)  \
  KERNEQ_GEMV_BATCHED(cublasTSTgemv, suffix, I, float, __nv_bfloat16, CUDA_R_16BF, __nv_bfloat16, CUDA_R_16BF,     \
                      CUBLAS_COMPUTE_32F)                                                                          \
  KERNEQ_GEMV_BATCHED(cublasTSSgemv, suffix, I, float, __nv_bfloat16, CUDA_R_16BF, float, CUDA_R_32F,              \
                      CUBLAS_COMPUTE_32F)                                                                          \
  KERNEQ_COPIES(cublasSet, suffix, I, cudaMemcpyHostToDevice)                                                      \
  KERNEQ_COPIES(cublasGet, suffix, I, cudaMemcpyDeviceToHost)

KERNEQ_FAMILIES(, int)
KERNEQ_FAMILIES(_64, std::int64_t)

}  // extern "C"

#endif
