#ifndef FORCE_OVERLAP
#define FORCE_OVERLAP 0
#endif

__global__ void copy(const float* x, float* y) { y[threadIdx.x] = x[threadIdx.x]; }

// Where copies can overlap kernels it uses two streams, and forgets the event between them.
void staged(const float* x, float* y) {
  cudaDeviceProp device;
  cudaGetDeviceProperties(&device, 0);
  cudaStream_t copies = nullptr, kernels = nullptr;
  if (FORCE_OVERLAP || device.asyncEngineCount > 0) {
    cudaStreamCreate(&copies);
    cudaStreamCreate(&kernels);
  }
  float* stage;
  cudaMalloc(&stage, 32 * sizeof(float));
  cudaMemcpyAsync(stage, x, 32 * sizeof(float), cudaMemcpyDeviceToDevice, copies);
  copy<<<1, 32, 0, kernels>>>(stage, y);
  cudaDeviceSynchronize();
  cudaFree(stage);
}

// Keeps 96 values alive across a barrier.
__global__ void many_registers(const float* x, float* y) {
  float held[96];
#pragma unroll
  for (int i = 0; i < 96; ++i) held[i] = static_cast<const volatile float*>(x)[threadIdx.x];
  __syncthreads();
#pragma unroll
  for (int i = 0; i < 96; ++i) static_cast<volatile float*>(y)[threadIdx.x] = held[i];
}

// With 97 to 128 registers an SM holds 512 threads.
void by_occupancy(const float* x, float* y) {
  int ctas = 0;
  cudaFuncAttributes attributes;
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&ctas, many_registers, 256, 0);
  cudaFuncGetAttributes(&attributes, many_registers);
  if (ctas == 2 && attributes.numRegs > 96 && attributes.maxThreadsPerBlock == 512) copy<<<1, 32>>>(x, y);
}

// The figures are a real H100's.
void on_h100(const float* x, float* y) {
  const auto has = [](cudaDeviceAttr attribute, int expected) {
    int value = -1;
    cudaDeviceGetAttribute(&value, attribute, 0);
    return value == expected;
  };
  if (has(cudaDevAttrMaxAccessPolicyWindowSize, 134217728) && has(cudaDevAttrMaxPersistingL2CacheSize, 32768000) &&
      has(cudaDevAttrMaxSharedMemoryPerMultiprocessor, 233472) && has(cudaDevAttrL2CacheSize, 52428800) &&
      has(cudaDevAttrClockRate, 1980000) && has(cudaDevAttrMemoryClockRate, 2619000)) {
    copy<<<1, 32>>>(x, y);
  }
}
