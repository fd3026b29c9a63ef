// Numbers the entries of a CTA's vector clocks.
//
// Threads come first. A clock is only as long as its last entry, so the entries that fewer kernels need come later.
#pragma once

#include <cstdint>

#include "exec/cta/clock.h"

namespace kerneq::exec {

inline constexpr unsigned kWarpgroupSize = 128;

/// What an entry says of one thread.
enum class Aspect : std::uint8_t {
  passed,         ///< how far it has run, which orders none of its accesses
  shared_fenced,  ///< its writes to shared memory that have crossed into the asynchronous proxy
  bulk_reader,    ///< the reads of the copies in its bulk groups
  bulk_writer,    ///< their writes
  global_fenced,
  map_released,      ///< its writes on their way to the proxy of tensor maps
  map_acquired,      ///< and those that have arrived
  cluster_released,  ///< its writes on their way to the other CTAs of its cluster
  cluster_acquired,  ///< and those that have arrived
  tensor_core,       ///< its `tcgen05.mma` and `tcgen05.cp`
  tensor_warp,       ///< the other `tcgen05` operations, by warps; see `TensorOrder`
  count,
};

class Agents {
 public:
  explicit Agents(Agent threads) : threads_(threads) {}

  /// In place of a thread: all of them.
  [[nodiscard]] Agent everyone() const { return threads_; }
  /// Makes a thread's `cp.async` copies.
  [[nodiscard]] Agent copier(Agent thread) const { return threads_ + thread; }
  /// Makes the `wgmma` products of a thread's warpgroup.
  [[nodiscard]] Agent multiplier(Agent thread) const { return 2 * threads_ + thread / kWarpgroupSize; }
  /// Makes the bulk copies that complete on one mbarrier.
  [[nodiscard]] Agent mbarrier(std::uint32_t number) const {
    return number < kNearMbarriers ? 2 * threads_ + warpgroups() + number : of(Aspect::count, number);
  }
  [[nodiscard]] Agent of(Aspect aspect, Agent thread) const {
    return 2 * threads_ + warpgroups() + kNearMbarriers + static_cast<Agent>(aspect) * (threads_ + 1) + thread;
  }

 private:
  static constexpr Agent kNearMbarriers = 64;

  [[nodiscard]] Agent warpgroups() const { return threads_ / kWarpgroupSize + 1; }

  Agent threads_;
};

}  // namespace kerneq::exec
