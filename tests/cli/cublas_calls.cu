// Calls of cuBLAS, each beside the loops that its manual says it stands for. Matrices are column-major.
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <cstdint>

constexpr int M = 16, N = 3, K = 16;
constexpr float kHalf = 0.5F, kThree = 3, kOne = 1, kZero = 0;
constexpr cublasOperation_t kPlain = CUBLAS_OP_N, kTurned = CUBLAS_OP_T;

template <class F>
__global__ void each_cell(F f) {
  f(threadIdx.x, threadIdx.y, threadIdx.z);
}
#define CELLS(rows, columns, batches, ...) \
  each_cell<<<1, dim3(rows, columns, batches)>>>([=] __device__(int i, int j, int n) { __VA_ARGS__; })

template <class T, class Sum = float>
__device__ Sum dot(const T* a, int a_step, const T* b, int b_step, int terms = K) {
  Sum sum = 0;
  for (int k = 0; k < terms; ++k) sum += Sum(a[k * a_step]) * Sum(b[k * b_step]);
  return sum;
}

__device__ float plain(const float* a, const float* b, int i, int j) { return dot(a + i, M, b + j * K, 1); }
__device__ float gate(float x) { return tanhf(0.7978845608F * (x + 0.044715F * x * x * x)); }

static cublasHandle_t handle() {
  static cublasHandle_t made = nullptr;
  if (made == nullptr) cublasCreate(&made);
  return made;
}

template <class T, int Count>
static T* uploaded(const T (&values)[Count]) {
  T* copy;
  cudaMalloc(&copy, sizeof values);
  cublasSetVector(Count, sizeof(T), values, 1, copy, 1);
  return copy;
}

struct Matmul {
  cublasLtMatmulDesc_t settings;
  cublasLtMatrixLayout_t a, b, d;
  void* workspace = nullptr;

  explicit Matmul(cudaDataType in = CUDA_R_32F, int m = M, int n = N, int k = K) {
    cublasLtMatmulDescCreate(&settings, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    const bool is_turned = in != CUDA_R_32F;
    if (is_turned) set(CUBLASLT_MATMUL_DESC_TRANSA, kTurned);
    cublasLtMatrixLayoutCreate(&a, in, is_turned ? k : m, is_turned ? m : k, is_turned ? k : m);
    cublasLtMatrixLayoutCreate(&b, in, k, n, k);
    cublasLtMatrixLayoutCreate(&d, CUDA_R_32F, m, n, m);
  }
  template <class T>
  Matmul& set(cublasLtMatmulDescAttributes_t attribute, T value) {
    cublasLtMatmulDescSetAttribute(settings, attribute, &value, sizeof value);
    return *this;
  }
  Matmul& epilogue(cublasLtEpilogue_t which, const void* bias, const void* auxiliary = nullptr, int64_t leading = M) {
    set(CUBLASLT_MATMUL_DESC_EPILOGUE, which).set(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    return set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER, auxiliary).set(CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_LD, leading);
  }
  void run(const void* of_a, const void* of_b, void* of_d, const void* of_c = nullptr) {
    cublasLtHandle_t light;
    cublasLtCreate(&light);
    cublasLtMatmulPreference_t preference;
    cublasLtMatmulPreferenceCreate(&preference);
    cublasLtMatmulHeuristicResult_t best;
    int count = 0;
    cublasLtMatmulAlgoGetHeuristic(light, settings, a, b, d, d, preference, 1, &best, &count);
    if (count == 0) return;
    cublasLtMatmul(light, settings, &kOne, of_a, a, of_b, b, of_c ? &kThree : &kZero, of_c, d, of_d, d, &best.algo,
                   workspace, workspace ? 256 : 0, nullptr);
  }
};

template <class T>
static void lay_out(cublasLtMatrixLayout_t layout, cublasLtMatrixLayoutAttribute_t attribute, T value) {
  cublasLtMatrixLayoutSetAttribute(layout, attribute, &value, sizeof value);
}

#define TYPED(name, In, Out, Other) void name(const In* a, const In* b, const Other* c, Out* y)
#define FLOATS(name) TYPED(name, float, float, float)

FLOATS(gemm) { cublasSgemm(handle(), kPlain, kPlain, M, N, K, &kHalf, a, M, b, K, &kThree, y, M); }
FLOATS(gemm_by_hand) { CELLS(M, N, 1, y[i + j * M] = plain(a, b, i, j) / 2 + 3 * y[i + j * M]); }

FLOATS(turned) {
  cublasSetMathMode(handle(), CUBLAS_TF32_TENSOR_OP_MATH);
  cublasSgemm_64(handle(), kTurned, kTurned, 5, N, 7, &kOne, a, 9, b, 4, &kZero, y, 6);
}
FLOATS(turned_by_hand) { CELLS(5, N, 1, y[i + j * 6] = dot(a + i * 9, 1, b + j, 4, 7)); }

FLOATS(strided) {
  cublasSgemmStridedBatched(handle(), kPlain, kPlain, M, N, K, &kOne, a, M, 200, b, K, 0, &kZero, y, M, 64, 2);
}
FLOATS(strided_by_hand) { CELLS(M, N, 2, y[i + j * M + n * 64] = plain(a + n * 200, b, i, j)); }

FLOATS(listed) {
  cublasSgemmBatched(handle(), kPlain, kPlain, M, N, K, &kOne, uploaded({a + 200, a}), M, uploaded({b, b}), K, &kZero,
                     uploaded({y + 64, y}), M, 2);
}
FLOATS(listed_by_hand) { strided_by_hand(a, b, c, y); }

FLOATS(device_scalars) {
  cublasSetPointerMode(handle(), CUBLAS_POINTER_MODE_DEVICE);
  cublasSgemm(handle(), kPlain, kPlain, M, N, K, c, a, M, b, K, c + 1, y, M);
}
FLOATS(device_scalars_by_hand) { CELLS(M, N, 1, y[i + j * M] = c[0] * plain(a, b, i, j) + c[1] * y[i + j * M]); }

FLOATS(unread) {
  float* fresh;
  cudaMalloc(&fresh, 2 * M * N * sizeof(float));
  cublasSgemm(handle(), kPlain, kPlain, M, N, K, &kOne, a, M, b, K, &kZero, fresh, M);
  cublasSetPointerMode(handle(), CUBLAS_POINTER_MODE_DEVICE);
  const float* scalars = uploaded({1.0F, 0.0F});
  cublasSgemm(handle(), kPlain, kPlain, M, N, K, scalars, a, M, b, K, scalars + 1, fresh + M * N, M);
  cudaMemcpy(y, fresh, 2 * M * N * sizeof(float), cudaMemcpyDeviceToDevice);
}
FLOATS(unread_by_hand) { CELLS(M, N, 2, y[i + j * M + n * M * N] = plain(a, b, i, j)); }

FLOATS(gemv) {
  cublasSgemv(handle(), kPlain, 5, 7, &kOne, a, 6, b, 2, &kThree, y, 1);
  cublasSgemv(handle(), kTurned, 5, 7, &kOne, a, 6, b, -1, &kZero, y + 8, -2);
}
FLOATS(gemv_by_hand) {
  CELLS(5, 1, 1, y[i] = dot(a + i, 6, b, 2, 7) + 3 * y[i]);
  CELLS(7, 1, 1, y[8 + 2 * (6 - i)] = dot(a + 6 * i, 1, b + 4, -1, 5));
}

FLOATS(vectors) {
  cublasSgeam(handle(), kTurned, kPlain, 4, 3, &kHalf, a, 3, &kThree, y, 4, y, 4);
  cublasSaxpy(handle(), 5, &kThree, a, 2, y + 16, 1);
  cublasSscal(handle(), 5, &kHalf, y + 24, 2);
  cublasSger(handle(), 4, 3, &kHalf, a, 1, b, 2, y + 40, 4);
  cublasSetPointerMode(handle(), CUBLAS_POINTER_MODE_DEVICE);
  cublasSdot(handle(), K, a, 1, b, 2, y + 60);
}
FLOATS(vectors_by_hand) {
  CELLS(4, 3, 1, y[i + 4 * j] = a[j + 3 * i] / 2 + 3 * y[i + 4 * j]; y[40 + i + 4 * j] += a[i] * b[2 * j] / 2);
  CELLS(5, 1, 1, y[16 + i] += 3 * a[2 * i]; y[24 + 2 * i] /= 2);
  CELLS(1, 1, 1, y[60] = dot(a, 1, b, 2));
}

TYPED(halves, __half, __half, float) {
  const __half alpha = 0.5F, beta = 3.0F;
  cublasHgemm(handle(), kPlain, kPlain, M, N, K, &alpha, a, M, b, K, &beta, y, M);
}
TYPED(halves_by_hand, __half, __half, float) {
  CELLS(M, N, 1, y[i + j * M] = dot(a + i, M, b + j * K, 1) / 2 + 3 * float(y[i + j * M]));
}

TYPED(mixed, __nv_bfloat16, float, float) {
  cublasGemmEx(handle(), kPlain, kPlain, M, N, K, &kOne, a, CUDA_R_16BF, M, b, CUDA_R_16BF, K, &kZero, y, CUDA_R_32F, M,
               CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
}
TYPED(mixed_by_hand, __nv_bfloat16, float, float) { CELLS(M, N, 1, y[i + j * M] = dot(a + i, M, b + j * K, 1)); }

TYPED(doubles, double, double, float) {
  const double alpha = 0.5, beta = 0;
  cublasDgemm(handle(), kPlain, kPlain, M, N, K, &alpha, a, M, b, K, &beta, y, M);
}
TYPED(doubles_by_hand, double, double, float) {
  CELLS(M, N, 1, y[i + j * M] = dot<double, double>(a + i, M, b + j * K, 1) / 2);
}

TYPED(integers, int8_t, int, float) {
  const int one = 1;
  cublasGemmEx(handle(), kTurned, kPlain, M, N, K, &one, a, CUDA_R_8I, K, b, CUDA_R_8I, K, &one, y, CUDA_R_32I, M,
               CUBLAS_COMPUTE_32I, CUBLAS_GEMM_DEFAULT);
}
TYPED(integers_by_hand, int8_t, int, float) {
  CELLS(M, N, 1, y[i + j * M] += dot<int8_t, int>(a + i * K, 1, b + j * K, 1));
}

FLOATS(row_major) {
  Matmul matmul;
  for (const auto layout : {matmul.a, matmul.d}) lay_out(layout, CUBLASLT_MATRIX_LAYOUT_ORDER, CUBLASLT_ORDER_ROW);
  for (const auto layout : {matmul.a, matmul.b, matmul.d}) lay_out(layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, 2);
  lay_out(matmul.b, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{100});
  lay_out(matmul.d, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t{4});
  cudaMalloc(&matmul.workspace, 256);
  matmul.run(a, b, y, c);
}
FLOATS(row_major_by_hand) {
  CELLS(M, N, 2, y[i * M + j + 4 * n] = dot(a + i * M, 1, b + j * K + 100 * n, 1) + 3 * c[i * M + j + 4 * n]);
}

FLOATS(relu) { Matmul().epilogue(CUBLASLT_EPILOGUE_RELU_BIAS, c).run(a, b, y); }
FLOATS(relu_by_hand) { CELLS(M, N, 1, y[i + j * M] = fmaxf(plain(a, b, i, j) + c[i], 0)); }

FLOATS(gelu) { Matmul().epilogue(CUBLASLT_EPILOGUE_GELU_AUX_BIAS, c, y + 64, 24).run(a, b, y); }
FLOATS(gelu_by_hand) {
  CELLS(M, N, 1, const float x = y[64 + i + j * 24] = plain(a, b, i, j) + c[i]; y[i + j * M] = x * (1 + gate(x)) / 2);
}

FLOATS(gelu_gradient) { Matmul().epilogue(CUBLASLT_EPILOGUE_DGELU_BGRAD, y + 64, c).run(a, b, y); }
FLOATS(gelu_gradient_by_hand) {
  CELLS(M, N, 1, const float x = c[i + j * M]; const float t = gate(x);
        const float slope = (1 + t) / 2 + x / 2 * (1 - t * t) * 0.7978845608F * (1 + 3 * (0.044715F * x) * x);
        y[i + j * M] = plain(a, b, i, j) * slope);
  CELLS(M, 1, 1, y[64 + i] = y[i] + y[i + M] + y[i + 2 * M]);
}

TYPED(relu_gradient, float, float, uint8_t) {
  Matmul().epilogue(CUBLASLT_EPILOGUE_DRELU, nullptr, c, 128).run(a, b, y);
}
TYPED(relu_gradient_by_hand, float, float, uint8_t) {
  CELLS(M, N, 1, y[i + j * M] = (c[j * 16 + i / 8] >> i % 8 & 1) != 0 ? plain(a, b, i, j) : 0);
}

FLOATS(relu_and_back) {
  void* mask;
  cudaMalloc(&mask, 16 * N);
  Matmul().epilogue(CUBLASLT_EPILOGUE_RELU_AUX, nullptr, mask, 128).run(a, b, y);
  Matmul().epilogue(CUBLASLT_EPILOGUE_DRELU, nullptr, mask, 128).run(a, c, y + 64);
}
FLOATS(relu_and_back_by_hand) {
  CELLS(M, N, 1, const float x = y[i + j * M] = fmaxf(plain(a, b, i, j), 0);
        y[64 + i + j * M] = x > 0 ? plain(a, c, i, j) : 0);
}

FLOATS(bias_gradients) {
  Matmul().epilogue(CUBLASLT_EPILOGUE_BGRADA, y + 64).run(a, b, y);
  Matmul().epilogue(CUBLASLT_EPILOGUE_BGRADB, y + 96).run(a, b, y);
}
FLOATS(bias_gradients_by_hand) {
  CELLS(M, N, 1, y[i + j * M] = plain(a, b, i, j));
  CELLS(M, 1, 1, y[64 + i] = 0; for (int k = 0; k < K; ++k) y[64 + i] += a[i + k * M]);
  CELLS(N, 1, 1, y[96 + i] = 0; for (int k = 0; k < K; ++k) y[96 + i] += b[k + i * K]);
}

TYPED(fp8, __nv_fp8_e4m3, float, float) {
  Matmul matmul(CUDA_R_8F_E4M3);
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, c).set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, c + 1).run(a, b, y);
}
TYPED(fp8_by_hand, __nv_fp8_e4m3, float, float) {
  CELLS(M, N, 1, y[i + j * M] = c[0] * c[1] * dot(a + i * K, 1, b + j * K, 1));
}

/// 160 rows are two tiles of scales high, and these depths are a tile and a part of one wide.
constexpr int kTall = 160;
template <int kBlock>
constexpr int kDepth = 6 * kBlock;

template <int kBlock, class Scale>
__device__ float scale_of(const uint8_t* scales, int row, int k) {
  const int block = k / kBlock;
  const int tile = row / 128 * 2 + block / 4;
  return float(reinterpret_cast<const Scale*>(scales)[tile * 512 + row % 32 * 16 + row % 128 / 32 * 4 + block % 4]);
}

static void by_blocks(Matmul matmul, cublasLtMatmulMatrixScale_t mode, const void* a, const void* b, const uint8_t* c,
                      float* y) {
  matmul.set(CUBLASLT_MATMUL_DESC_A_SCALE_MODE, mode).set(CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, c);
  matmul.set(CUBLASLT_MATMUL_DESC_B_SCALE_MODE, mode).set(CUBLASLT_MATMUL_DESC_B_SCALE_POINTER, c + 2048).run(a, b, y);
}

TYPED(mxfp8, __nv_fp8_e4m3, float, uint8_t) {
  by_blocks(Matmul(CUDA_R_8F_E4M3, kTall, 2, kDepth<32>), CUBLASLT_MATMUL_MATRIX_SCALE_VEC32_UE8M0, a, b, c, y);
}
TYPED(mxfp8_by_hand, __nv_fp8_e4m3, float, uint8_t) {
  CELLS(
      kTall, 2, 1, float sum = 0; for (int k = 0; k < kDepth<32>; ++k) {
        sum += float(a[i * kDepth<32> + k]) * scale_of<32, __nv_fp8_e8m0>(c, i, k) *
               (float(b[j * kDepth<32> + k]) * scale_of<32, __nv_fp8_e8m0>(c + 2048, j, k));
      } y[i + j * kTall] = sum);
}

__device__ float nibble(const uint8_t* packed, int at) {
  const float2 pair = float2(reinterpret_cast<const __nv_fp4x2_e2m1*>(packed)[at / 2]);
  return at % 2 == 0 ? pair.x : pair.y;
}

TYPED(nvfp4, uint8_t, float, uint8_t) {
  by_blocks(Matmul(CUDA_R_4F_E2M1, kTall, 2, kDepth<16>), CUBLASLT_MATMUL_MATRIX_SCALE_VEC16_UE4M3, a, b, c, y);
}
TYPED(nvfp4_by_hand, uint8_t, float, uint8_t) {
  CELLS(
      kTall, 2, 1, float sum = 0; for (int k = 0; k < kDepth<16>; ++k) {
        sum += nibble(a, i * kDepth<16> + k) * fabsf(scale_of<16, __nv_fp8_e4m3>(c, i, k)) *
               (nibble(b, j * kDepth<16> + k) * fabsf(scale_of<16, __nv_fp8_e4m3>(c + 2048, j, k)));
      } y[i + j * kTall] = sum);
}

void misuse(const float* a, const float* b, const float* c, float* y, int how) {
  const cublasHandle_t h = handle();
  float* fresh;
  cudaMalloc(&fresh, M * N * sizeof(float));
  cudaStream_t stream;
  cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking);
  Matmul matmul;
  // clang-format off
  switch (how) {
    case 0: cublasSgemm(h, kPlain, kPlain, M, N, K, &kOne, a, M - 1, b, K, &kZero, y, M); break;
    case 1: cublasSgemmEx(h, kPlain, kPlain, M, N, K, &kOne, a, CUDA_R_32F, M, b, CUDA_R_16F, K, &kZero, y, CUDA_R_32F, M); break;
    case 2: cublasSgemm(h, kPlain, kPlain, M, N, K, c, a, M, b, K, &kZero, y, M); break;
    case 3: cublasDestroy(h), cublasSscal(h, 4, &kHalf, y, 1); break;
    case 4: cublasSgemm(h, kPlain, kPlain, M, N, K, &kOne, a + 32768 - 200, M, b, K, &kZero, y, M); break;
    case 5: cublasSgemm(h, kPlain, kPlain, M, N, K, &kOne, a, M, y, K, &kZero, y, M); break;
    case 6: cublasSgemv(h, kPlain, M, K, &kOne, y, M, b, 1, &kZero, y, 1); break;
    case 7: cublasSaxpy(h, 4, &kOne, fresh, 1, y, 1); break;
    case 8: cublasSscal(h, 4, &kHalf, y, 1), cublasSetStream(h, stream), cublasSscal(h, 4, &kThree, y, 1); break;
    case 9: matmul.workspace = y + 384 + 80, matmul.run(a, b, y); break;
    case 10: matmul.set(cublasLtMatmulDescAttributes_t(27), 1); break;
    case 11: matmul.set(CUBLASLT_MATMUL_DESC_TRANSA, int64_t{1}); break;
    case 12: matmul.set(CUBLASLT_MATMUL_DESC_TRANSB, kTurned).run(a, b, y); break;
    case 13: cublasSasum(h, 4, a, 1, y); break;
  }
  // clang-format on
}
