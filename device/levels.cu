#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/sequence.h>
#include <thrust/system_error.h>

#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_run_length_encode.cuh>

#include "levels.cuh"

namespace kerneq::device {
namespace {

constexpr unsigned kOpcodeBits = 5;
static_assert(static_cast<unsigned>(eval::Opcode::output) < 1U << kOpcodeBits);

struct LevelOfKey {
  __host__ __device__ std::uint32_t operator()(std::uint32_t key) const { return key >> kOpcodeBits; }
};

std::vector<std::uint32_t> sort_keys(const eval::Tape& tape) {
  if (tape.instructions.size() >> (32 - kOpcodeBits) != 0) throw Failure("the tape is too long for the device");
  std::vector<std::uint32_t> keys = eval::dependency_levels(tape);
  for (std::size_t i = 0; i < keys.size(); ++i) {
    keys[i] = keys[i] << kOpcodeBits | static_cast<std::uint32_t>(tape.instructions[i].opcode);
  }
  return keys;
}

/// A CUB algorithm is called twice, first to say how much scratch memory it needs.
template <class Algorithm>
void with_scratch(const Algorithm& algorithm) {
  std::size_t bytes = 0;
  check(algorithm(nullptr, bytes));
  const DeviceArray<char> scratch = allocate<char>(bytes + 1);
  check(algorithm(scratch.get(), bytes));
  check(cudaStreamSynchronize(nullptr));
}

std::vector<std::uint32_t> level_sizes(const std::uint32_t* sorted_keys, int count) {
  const auto levels = allocate<std::uint32_t>(count);
  const auto sizes = allocate<std::uint32_t>(count);
  const auto found = allocate<int>(1);
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRunLengthEncode::Encode(scratch, bytes,
                                              thrust::make_transform_iterator(sorted_keys, LevelOfKey{}), levels.get(),
                                              sizes.get(), found.get(), count);
  });
  return download(sizes, download(found, 1).front());
}

}  // namespace

std::vector<std::uint32_t> group_by_level(const eval::Tape& tape, DeviceArray<eval::Instruction>& instructions) try {
  const auto keys = upload(sort_keys(tape));
  const auto count = static_cast<int>(tape.instructions.size());
  const auto sorted_keys = allocate<std::uint32_t>(count);
  const auto positions = allocate<std::uint32_t>(count);
  const auto order = allocate<std::uint32_t>(count);
  thrust::sequence(thrust::device, positions.get(), positions.get() + count);
  with_scratch([&](void* scratch, std::size_t& bytes) {
    return cub::DeviceRadixSort::SortPairs(scratch, bytes, keys.get(), sorted_keys.get(), positions.get(), order.get(),
                                           count);
  });
  auto grouped = allocate<eval::Instruction>(count);
  thrust::gather(thrust::device, order.get(), order.get() + count, instructions.get(), grouped.get());
  check(cudaStreamSynchronize(nullptr));
  instructions = std::move(grouped);
  return level_sizes(sorted_keys.get(), count);
} catch (const thrust::system_error& error) {
  throw Failure(error.what());
}

}  // namespace kerneq::device
