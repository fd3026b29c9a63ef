#include <unistd.h>

#include <atomic>
#include <string>

#include "cuda_gpu.cuh"

namespace kerneq::device {
namespace {

constexpr const char* kForked = "CUDA cannot be used in a fork of a process that had started it";

std::string release_name(int version) {
  return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
}

CudaGpu start() {
  int devices = 0;
  const cudaError_t status = cudaGetDeviceCount(&devices);
  if (status == cudaErrorNoDevice || (status == cudaSuccess && devices == 0)) throw Absent("no NVIDIA GPU is visible");
  if (status == cudaErrorStubLibrary) throw Absent("the NVIDIA driver that was found is only a stub");
  if (status == cudaErrorInsufficientDriver) {
    int driver = 0;
    cudaDriverGetVersion(&driver);
    if (driver == 0) throw Absent("no NVIDIA driver is installed");
    throw Failure("the NVIDIA driver supports CUDA " + release_name(driver) + ", and this kerneq needs " +
                  release_name(CUDART_VERSION));
  }
  if (status == cudaErrorInitializationError)
    throw Failure(std::string("the NVIDIA driver did not start; one cause is that ") + kForked);
  check(status, "starting the NVIDIA driver");
  CudaGpu::load_kernels();
  return {};
}

}  // namespace

void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw Failure(std::string(cudaGetErrorString(status)) + ", while " + doing);
}

Gpu& find_gpu() {
  // A fork inherits the driver's locks without the threads that hold them, so it must not even ask.
  static std::atomic<pid_t> owner = 0;
  if (const pid_t known = owner; known != 0 && known != getpid()) throw Failure(kForked);
  static CudaGpu gpu = start();
  owner = getpid();
  return gpu;
}

std::uint32_t CudaGpu::processors() {
  int device = 0;
  int count = 0;
  check(cudaGetDevice(&device), "describing the GPU");
  check(cudaDeviceGetAttribute(&count, cudaDevAttrMultiProcessorCount, device), "describing the GPU");
  return static_cast<std::uint32_t>(count);
}

std::size_t CudaGpu::free_bytes() {
  std::size_t free = 0;
  std::size_t total = 0;
  check(cudaMemGetInfo(&free, &total), "describing the GPU");
  return free;
}

void* CudaGpu::allocate(std::size_t bytes) {
  void* memory = nullptr;
  check(cudaMalloc(&memory, bytes), "allocating on the GPU");
  return memory;
}

void CudaGpu::release(void* memory) noexcept { cudaFree(memory); }

void CudaGpu::copy(void* to, const void* from, std::size_t bytes) {
  check(cudaMemcpy(to, from, bytes, cudaMemcpyDefault), "copying to or from the GPU");
}

}  // namespace kerneq::device
