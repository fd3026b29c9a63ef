// As much of the CUDA runtime as a PyTorch extension needs to launch kernels in one stream. `launching.py` is the rest.
#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared;
  void* stream;
};

struct Host {
  void (*launch)(const char* kernel, const dim3* grid, const dim3* block, std::size_t shared, void** arguments);
  void (*allow_shared)(const char* kernel, int bytes);
  void (*set)(void* to, int byte, std::size_t count);
  void (*copy)(void* to, const void* from, std::size_t count);
  int major;
  int minor;
  int multiprocessors;
  int most_shared;
};

Host host;
std::vector<Configuration> configurations;

/// Kernels are registered before this file's globals are constructed.
std::map<const void*, const char*>& names() {
  static std::map<const void*, const char*> by_stub;
  return by_stub;
}

}  // namespace

extern "C" {

void kerneq_connect(const Host* given) { host = *given; }

void** __cudaRegisterFatBinary(void*) {
  static void* handle;
  return &handle;
}
void __cudaRegisterFatBinaryEnd(void**) {}
void __cudaUnregisterFatBinary(void**) {}
void __cudaRegisterVar(void**, ...) {}
char __cudaInitModule(void**) { return 1; }
void __cudaRegisterFunction(void**, const char* stub, char*, const char* name, ...) { names()[stub] = name; }

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, std::size_t shared, void* stream) {
  configurations.push_back({grid, block, shared, stream});
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, std::size_t* shared, void** stream) {
  const Configuration last = configurations.back();
  configurations.pop_back();
  *grid = last.grid;
  *block = last.block;
  *shared = last.shared;
  *stream = last.stream;
  return cudaSuccess;
}

cudaError_t cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t) {
  host.launch(names()[stub], &grid, &block, shared, arguments);
  return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void** kernel, const void* stub) {
  *kernel = stub;
  return cudaSuccess;
}

cudaError_t __cudaLaunchKernel(const void* stub, dim3 grid, dim3 block, void** arguments, size_t shared, cudaStream_t) {
  return cudaLaunchKernel(stub, grid, block, arguments, shared, nullptr);
}

cudaError_t cudaFuncSetAttribute(const void* stub, cudaFuncAttribute attribute, int value) {
  if (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize) host.allow_shared(names()[stub], value);
  return cudaSuccess;
}

cudaError_t cudaMemset(void* to, int byte, size_t count) {
  host.set(to, byte, count);
  return cudaSuccess;
}

cudaError_t cudaMemcpy(void* to, const void* from, size_t count, cudaMemcpyKind) {
  host.copy(to, from, count);
  return cudaSuccess;
}

cudaError_t cudaMemsetAsync(void* to, int byte, size_t count, cudaStream_t) { return cudaMemset(to, byte, count); }

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t count, cudaMemcpyKind kind, cudaStream_t) {
  return cudaMemcpy(to, from, count, kind);
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int) {
  *properties = {};
  properties->major = host.major;
  properties->minor = host.minor;
  properties->multiProcessorCount = host.multiprocessors;
  properties->sharedMemPerBlockOptin = host.most_shared;
  properties->sharedMemPerMultiprocessor = host.most_shared + 1024;
  properties->sharedMemPerBlock = 48 << 10;
  properties->warpSize = 32;
  properties->regsPerBlock = properties->regsPerMultiprocessor = 65536;
  properties->maxThreadsPerMultiProcessor = 2048;
  properties->maxThreadsPerBlock = properties->maxThreadsDim[0] = properties->maxThreadsDim[1] = 1024;
  properties->maxThreadsDim[2] = 64;
  properties->maxGridSize[0] = INT32_MAX;
  properties->maxGridSize[1] = properties->maxGridSize[2] = 65535;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* device) {
  *device = 0;
  return cudaSuccess;
}

cudaError_t cudaSetDevice(int) { return cudaSuccess; }
cudaError_t cudaGetLastError() { return cudaSuccess; }
cudaError_t cudaPeekAtLastError() { return cudaSuccess; }
cudaError_t cudaDeviceSynchronize() { return cudaSuccess; }
cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaSuccess; }
const char* cudaGetErrorString(cudaError_t) { return "no error"; }
const char* cudaGetErrorName(cudaError_t) { return "cudaSuccess"; }
}
