// Selects mismatches with CUB and groups equal rows with Thrust, so that the rows never leave the device.
#include <thrust/binary_search.h>
#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/sequence.h>
#include <thrust/sort.h>
#include <thrust/tabulate.h>

#include <cub/device/device_select.cuh>

#include "cuda_gpu.cuh"

namespace kerneq::device {
namespace {

/// After a stable sort, the first of some equal places is the least.
struct FirstEqual {
  const std::uint32_t* sorted;
  std::uint32_t count;
  RowOrder order;

  __device__ std::uint32_t operator()(std::ptrdiff_t place) const {
    return *thrust::lower_bound(thrust::seq, sorted, sorted + count, static_cast<std::uint32_t>(place), order);
  }
};

}  // namespace

std::uint32_t CudaGpu::select(const Compare& compare, std::uint32_t count, eval::Mismatch* found) {
  const auto results = thrust::make_transform_iterator(thrust::counting_iterator<std::uint32_t>(0), compare);
  const Array<std::uint32_t> selected(*this, 1);
  std::size_t bytes = 0;
  const auto run = [&](void* scratch) {
    check(cub::DeviceSelect::If(scratch, bytes, results, found, selected.data(), count, Disagrees{}),
          "selecting mismatches");
  };
  run(nullptr);  // only sets `bytes`
  const Array<char> scratch(*this, bytes);
  run(scratch.data());
  return selected.read(0, 1).front();
}

void CudaGpu::group(const RowOrder& order, std::uint32_t count, std::uint32_t* firsts) {
  const Array<std::uint32_t> places(*this, count);
  try {
    thrust::sequence(thrust::device, places.data(), places.data() + count);
    thrust::stable_sort(thrust::device, places.data(), places.data() + count, order);
    thrust::tabulate(thrust::device, firsts, firsts + count, FirstEqual{places.data(), count, order});
  } catch (const std::exception& error) {
    // Thrust's `bad_alloc` would be taken for the host's.
    throw Failure(std::string(error.what()) + ", while grouping rows");
  }
}

}  // namespace kerneq::device
