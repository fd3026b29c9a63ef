// All that the back end asks of a device. `CudaGpu` is the real one, and tests have another.
#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <vector>

#include "device.h"
#include "threads.h"

namespace kerneq::device {

/// Calls take effect in order, and may throw `Failure`. Pointers are to the device's memory, except in `copy`.
class Gpu {
 public:
  virtual ~Gpu() = default;

  [[nodiscard]] virtual std::uint32_t processors() = 0;
  [[nodiscard]] virtual std::size_t free_bytes() = 0;
  /// Aligned for any type. `bytes` is not 0.
  [[nodiscard]] virtual void* allocate(std::size_t bytes) = 0;
  virtual void release(void* memory) noexcept = 0;
  /// Either end may be on the host, which is done with it when this returns.
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;

  virtual void fill(const Fill& fill) = 0;
  /// The tasks are dealt out to so many warps.
  virtual void advance(const Advance& advance, std::uint32_t warps) = 0;
  /// Of the places below `count`, writes the results that `Disagrees`, in order. Returns how many there are.
  [[nodiscard]] virtual std::uint32_t select(const Compare& compare, std::uint32_t count, eval::Mismatch* found) = 0;
  /// For each place below `count`, writes the first place that is neither before nor after it in the order.
  virtual void group(const RowOrder& order, std::uint32_t count, std::uint32_t* firsts) = 0;
};

/// Owns some of a device's memory.
template <class T>
class Array {
 public:
  Array(Gpu& gpu, std::size_t size)
      : memory_(static_cast<T*>(gpu.allocate(std::max<std::size_t>(size, 1) * sizeof(T))), Release{&gpu}),
        size_(size) {}
  Array(Gpu& gpu, const std::vector<T>& values) : Array(gpu, values.size()) { write(values.data(), values.size()); }

  [[nodiscard]] T* data() const { return memory_.get(); }
  [[nodiscard]] std::size_t size() const { return size_; }

  /// `from` is on the host or on the device.
  void write(const T* from, std::size_t count) {
    if (count != 0) gpu().copy(data(), from, count * sizeof(T));
  }
  [[nodiscard]] std::vector<T> read(std::size_t first, std::size_t count) const {
    std::vector<T> values(count);
    if (count != 0) gpu().copy(values.data(), data() + first, count * sizeof(T));
    return values;
  }

 private:
  struct Release {
    Gpu* gpu;

    void operator()(T* memory) const { gpu->release(memory); }
  };

  [[nodiscard]] Gpu& gpu() const { return *memory_.get_deleter().gpu; }

  std::unique_ptr<T, Release> memory_;
  std::size_t size_;
};

}  // namespace kerneq::device
