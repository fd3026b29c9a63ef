// What the sources of a `load_inline` start with: PyTorch's classes for CUDA, whose own code would ask a real device.
//
// They are written with calls of the runtime, which the stand-in answers. One that is only declared gives `unknown`.
#include <cuda.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#ifdef KERNEQ_WITH_CUBLAS
#include <cublasLt.h>
#include <cublas_v2.h>
#endif

namespace c10::cuda {

/// The default stream.
struct CUDAStream {
  operator cudaStream_t() const { return stream(); }
  cudaStream_t stream() const { return nullptr; }
  void synchronize() const { cudaStreamSynchronize(stream()); }
};

/// There is one device.
struct CUDAGuard {
  template <class... Arguments>
  explicit CUDAGuard(const Arguments&...) {}
};
using OptionalCUDAGuard = CUDAGuard;

inline CUDAStream getCurrentCUDAStream(int = 0) { return {}; }
inline CUDAStream getDefaultCUDAStream(int = 0) { return {}; }
inline int current_device() { return 0; }

inline cudaDeviceProp* getDeviceProperties(int ordinal) {
  static cudaDeviceProp properties;
  cudaGetDeviceProperties(&properties, ordinal < 0 ? current_device() : ordinal);
  return &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(current_device()); }

struct CUDAStreamGuard {
  explicit CUDAStreamGuard(CUDAStream stream);
};
CUDAStream getStreamFromPool(int priority = 0, int device = -1);
void setCurrentCUDAStream(CUDAStream stream);

#ifdef KERNEQ_WITH_CUBLAS
/// PyTorch sets the stream and the math mode each time.
inline cublasHandle_t getCurrentCUDABlasHandle() {
  static cublasHandle_t handle = nullptr;
  if (handle == nullptr) cublasCreate(&handle);
  cublasSetStream(handle, getCurrentCUDAStream());
  cublasSetMathMode(handle, CUBLAS_DEFAULT_MATH);
  return handle;
}
inline cublasLtHandle_t getCurrentCUDABlasLtHandle() {
  return reinterpret_cast<cublasLtHandle_t>(getCurrentCUDABlasHandle());
}
#endif

}  // namespace c10::cuda

namespace at::cuda {
using namespace c10::cuda;
}

#define C10_CUDA_CHECK(call) TORCH_CHECK((call) == cudaSuccess)
#define AT_CUDA_CHECK(call) C10_CUDA_CHECK(call)
#define TORCH_CUDABLAS_CHECK(call) TORCH_CHECK((call) == CUBLAS_STATUS_SUCCESS)
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
