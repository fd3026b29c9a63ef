// A `Gpu` on CUDA's runtime. All its work goes to the default stream.
#pragma once

#include <cuda_runtime.h>

#include "gpu.h"

namespace kerneq::device {

/// Throws `Failure`. `doing` follows "while".
void check(cudaError_t status, const char* doing);

class CudaGpu final : public Gpu {
 public:
  std::uint32_t processors() override;
  std::size_t free_bytes() override;
  void* allocate(std::size_t bytes) override;
  void release(void* memory) noexcept override;
  void copy(void* to, const void* from, std::size_t bytes) override;

  // In kernels.cu.
  /// Fails if this build has no code for the device.
  static void load_kernels();
  void fill(const Fill& fill) override;
  void advance(const Advance& advance, std::uint32_t warps) override;

  // In selection.cu.
  std::uint32_t select(const Compare& compare, std::uint32_t count, eval::Mismatch* found) override;
  void group(const RowOrder& order, std::uint32_t count, std::uint32_t* firsts) override;
};

}  // namespace kerneq::device
