// Owners of CUDA memory and streams.
#pragma once

#include <cuda_runtime.h>

#include <memory>
#include <vector>

#include "device.h"

namespace kerneq::device {

inline void check(cudaError_t status) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // or the next launch would report it again
  throw Failure(cudaGetErrorString(status));
}

struct FreeOnDevice {
  void operator()(void* memory) const { cudaFree(memory); }
};
struct FreePinned {
  void operator()(void* memory) const { cudaFreeHost(memory); }
};
/// Waits first, so that memory which is freed afterwards is no longer in use.
struct FinishStream {
  void operator()(cudaStream_t stream) const {
    cudaStreamSynchronize(stream);
    cudaStreamDestroy(stream);
  }
};

template <class T>
using DeviceArray = std::unique_ptr<T[], FreeOnDevice>;
template <class T>
using PinnedArray = std::unique_ptr<T[], FreePinned>;
using Stream = std::unique_ptr<CUstream_st, FinishStream>;

template <class T>
DeviceArray<T> allocate(std::size_t count) {
  T* memory = nullptr;
  if (count != 0) check(cudaMalloc(&memory, count * sizeof(T)));
  return DeviceArray<T>(memory);
}

template <class T>
PinnedArray<T> allocate_pinned(std::size_t count) {
  T* memory = nullptr;
  if (count != 0) check(cudaMallocHost(&memory, count * sizeof(T)));
  return PinnedArray<T>(memory);
}

/// The stream waits for earlier work on the default stream, such as `upload`.
inline Stream make_stream() {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreate(&stream));
  return Stream(stream);
}

template <class T>
DeviceArray<T> upload(const std::vector<T>& values) {
  DeviceArray<T> copy = allocate<T>(values.size());
  if (copy) check(cudaMemcpy(copy.get(), values.data(), values.size() * sizeof(T), cudaMemcpyHostToDevice));
  return copy;
}

template <class T>
std::vector<T> download(const DeviceArray<T>& array, std::size_t count) {
  std::vector<T> copy(count);
  if (count != 0) check(cudaMemcpy(copy.data(), array.get(), count * sizeof(T), cudaMemcpyDeviceToHost));
  return copy;
}

}  // namespace kerneq::device
