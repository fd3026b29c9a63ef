// Makes the 128 threads of a warpgroup meet for a `wgmma.mma_async`, which is one operation of them all.
#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <span>

#include "exec/cta/code.h"
#include "exec/cta/context.h"

namespace kerneq::exec {

class Warpgroup {
 public:
  static constexpr unsigned kWarps = kWarpgroupSize / kWarpSize;

  /// Returns whether the strand was the last to come. All are then free to go.
  [[nodiscard]] bool arrive(Context& context, Strand strand) {
    if (waiting_.any() && instruction_ != context.instruction)
      context.give_up(strand, "threads of one warpgroup at different wgmma instructions");
    instruction_ = context.instruction;
    const unsigned place = context.states[strand].thread % kWarpgroupSize;
    strands[place] = strand;
    if (!waiting_.set(place).all()) return false;
    waiting_.reset();
    compare_clocks(context);
    return true;
  }
  [[nodiscard]] bool holds_up(Agent thread) const { return waiting_[thread % kWarpgroupSize]; }

  /// What is ordered before every thread of one of its warps.
  [[nodiscard]] const Clock& clock_of_warp(unsigned warp) const { return of_warps_[warp]; }
  /// And before every thread of all of them.
  [[nodiscard]] const Clock& common_clock() const { return common_; }

  std::array<Strand, kWarpgroupSize> strands{};  ///< of the latest meeting
  Time issued_until = 0;                         ///< the time just after its latest product
  /// Each thread's limit of registers after its latest `setmaxnreg`, or 0.
  std::array<std::uint16_t, kWarpgroupSize> register_limits{};

 private:
  void compare_clocks(const Context& context) {
    bool has_changed = false;
    for (unsigned place = 0; place < kWarpgroupSize; ++place) {
      const Clock& clock = context.states[strands[place]].clock;
      if (clock.same_as(clocks_[place])) continue;
      clocks_[place] = clock;
      has_changed = true;
    }
    if (!has_changed) return;
    for (std::size_t warp = 0; warp < kWarps; ++warp)
      of_warps_[warp] = Clock::meet(std::span(clocks_).subspan(warp * kWarpSize, kWarpSize));
    common_ = Clock::meet(of_warps_);
  }

  std::bitset<kWarpgroupSize> waiting_;
  std::uint32_t instruction_ = 0;
  std::array<Clock, kWarpgroupSize> clocks_;
  std::array<Clock, kWarps> of_warps_;
  Clock common_;
};

}  // namespace kerneq::exec
