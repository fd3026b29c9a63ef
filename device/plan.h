// Which launches run a tape whose instructions are in the order of their levels.
#pragma once

#include <cstdint>
#include <vector>

namespace kerneq::device {

/// One launch: each lane has a thread for every `per_thread` of the `count` instructions from `first` on.
struct Step {
  std::uint32_t first = 0;
  std::uint32_t count = 0;
  std::uint32_t per_thread = 1;

  [[nodiscard]] std::uint64_t threads(std::uint32_t lanes) const {
    return std::uint64_t{lanes} * ((count + per_thread - 1) / per_thread);
  }
};

/// So many lanes fill a GPU by themselves, and need no levels.
inline constexpr std::uint32_t kLanesThatFillADevice = 1U << 17U;
/// Bounds the time for which a launch cannot be interrupted.
inline constexpr std::uint32_t kMaxPerThread = 4096;

/// Runs the instructions one after the other, which is right in any valid order of the tape.
inline void append_in_order(std::vector<Step>& steps, std::uint32_t first, std::uint32_t count) {
  for (std::uint32_t next = first; next < first + count; ++next) {
    const bool extends =
        !steps.empty() && steps.back().count == steps.back().per_thread && steps.back().count < kMaxPerThread;
    if (!extends) steps.push_back({next, 0, 0});
    steps.back().per_thread = ++steps.back().count;
  }
}

/// A wide level is a launch of its own. Narrow ones share one, since a launch costs more than a few instructions.
inline std::vector<Step> plan(const std::vector<std::uint32_t>& level_sizes) {
  constexpr std::uint32_t kNarrow = 4;
  std::vector<Step> steps;
  std::uint32_t first = 0;
  for (const std::uint32_t size : level_sizes) {
    if (size <= kNarrow) {
      append_in_order(steps, first, size);
    } else {
      steps.push_back({first, size, 1});
    }
    first += size;
  }
  return steps;
}

}  // namespace kerneq::device
