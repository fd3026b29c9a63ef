#include <cuda.h>

__global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }

__global__ void scale(const float* x, const float* factor, float* y) { y[threadIdx.x] = x[threadIdx.x] * *factor; }

void misaligned_map(const float* x, float* y) {
  alignas(64) char bytes[256];
  const cuuint64_t extent = 32, stride = 0;
  const cuuint32_t box = 32, step = 1;
  cuTensorMapEncodeTiled(reinterpret_cast<CUtensorMap*>(bytes + 16), CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 1, y, &extent,
                         &stride, &box, &step, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_NONE,
                         CU_TENSOR_MAP_L2_PROMOTION_NONE, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  copy<<<1, 32>>>(x, y);
}

void more_than_the_device_has(const float* x, float* y) {
  float* stage;
  cudaMalloc(&stage, 200ULL << 30);
  copy<<<1, 32>>>(x, stage);
  copy<<<1, 32>>>(stage, y);
}

void managed_as_host(const float* x, float* y) {
  float* managed;
  cudaMallocManaged(&managed, 128);
  cudaMemcpy(managed, x, 128, cudaMemcpyDeviceToHost);
  copy<<<1, 32>>>(managed, y);
}

void buffer_reused_after_legacy_sync(const float* x, float* y) {
  float *host, *factor;
  cudaStream_t stream;
  cudaMallocHost(&host, 4);
  cudaMalloc(&factor, 4);
  cudaStreamCreate(&stream);
  *host = 1;
  cudaMemcpyAsync(factor, host, 4, cudaMemcpyHostToDevice, stream);
  cudaStreamSynchronize(cudaStreamLegacy);
  *host = 2;
  scale<<<1, 32, 0, stream>>>(x, factor, y);
}

void in_halves(const float* x, float* y, bool frees) {
  float *first, *second;
  cudaMalloc(&first, 50ULL << 30);
  if (frees) cudaFree(first);
  cudaMalloc(&second, 50ULL << 30);
  copy<<<1, 32>>>(x, y);
}

void frees_what_it_registered(const float* x, float* y) {
  void* buffer = malloc(64);
  cudaHostRegister(buffer, 64, 0);
  copy<<<1, 32>>>(x, y);
  cudaFreeHost(buffer);
}
