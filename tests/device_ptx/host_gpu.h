// A `Gpu` that runs its threads on the host, last to first, and can be made to fail.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <numeric>
#include <span>

#include "gpu.h"

namespace kerneq::device {

class HostGpu : public Gpu {
 public:
  ~HostGpu() override { EXPECT_TRUE(allocations_.empty()) << "device memory was not released"; }

  std::uint32_t processors() override {
    call();
    return 1;
  }
  std::size_t free_bytes() override {
    call();
    return unused_bytes;
  }
  void* allocate(std::size_t bytes) override {
    call();
    if (bytes > unused_bytes) throw Failure("out of memory");
    unused_bytes -= bytes;
    std::vector<char> memory(bytes, '\x5a');
    char* const start = memory.data();
    allocations_.emplace(start, std::move(memory));
    return start;
  }
  void release(void* memory) noexcept override {
    unused_bytes += allocations_.extract(static_cast<const char*>(memory)).mapped().size();
  }
  void copy(void* to, const void* from, std::size_t bytes) override {
    call();
    for (const void* end : {static_cast<const void*>(to), from}) {
      const std::span<const char> whole = allocation_of(end);
      EXPECT_TRUE(whole.empty() || static_cast<const char*>(end) + bytes <= whole.data() + whole.size());
    }
    std::memcpy(to, from, bytes);
  }

  void fill(const Fill& fill) override {
    call();
    for (std::uint64_t word = fill.words + kWarp; word-- > 0;) fill(word);
  }
  void advance(const Advance& advance, std::uint32_t warps) override {
    call();
    EXPECT_GT(warps, 0U);
    ++launches;
    for (std::uint32_t thread = advance.task_count * kWarp; thread-- > 0;) advance(thread / kWarp, thread % kWarp);
  }
  std::uint32_t select(const Compare& compare, std::uint32_t count, eval::Mismatch* found) override {
    call();
    std::uint32_t selected = 0;
    for (std::uint32_t place = 0; place < count; ++place) {
      if (Disagrees()(compare(place))) found[selected++] = compare(place);
    }
    return selected;
  }
  void group(const RowOrder& order, std::uint32_t count, std::uint32_t* firsts) override {
    call();
    std::vector<std::uint32_t> sorted(count);
    std::iota(sorted.begin(), sorted.end(), 0);
    std::ranges::stable_sort(sorted, order);
    for (std::uint32_t place = 0; place < count; ++place)
      firsts[place] = *std::ranges::lower_bound(sorted, place, order);
  }

  /// Empty for the host's own memory.
  [[nodiscard]] std::span<const char> allocation_of(const void* pointer) const {
    const auto* const byte = static_cast<const char*>(pointer);
    auto found = allocations_.upper_bound(byte);
    if (found == allocations_.begin()) return {};
    const std::span<const char> whole = (--found)->second;
    return std::less()(byte, whole.data() + whole.size()) ? whole : std::span<const char>();
  }

  std::size_t unused_bytes = std::size_t{1} << 30U;
  /// All calls after these fail.
  std::int64_t good_calls = INT64_MAX;
  int launches = 0;

 private:
  void call() {
    if (good_calls-- <= 0) throw Failure("the device fell off the bus");
  }

  std::map<const char*, std::vector<char>> allocations_;
};

}  // namespace kerneq::device
