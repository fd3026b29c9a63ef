// The yardstick for the CPU evaluator: one dot product in a block of lanes, with no tape.
#pragma once

#include <cstdint>

#include "kerneq/lanes.h"

namespace kerneq::eval {

struct alignas(64) DotProduct {
  static constexpr std::uint32_t kLength = 256;

  std::uint32_t left[kLength * kBlock];
  std::uint32_t right[kLength * kBlock];
  std::uint32_t sum[kBlock];
};

template <class Lane>
void bare_loop(const std::uint32_t* parameters, DotProduct& dot) {
  for (std::uint32_t lane = 0; lane < kBlock; lane += Lane::kWidth) {
    const auto product = [&](std::size_t i) __attribute__((always_inline)) {
      return Lane::product(Lane::load(dot.left + i * kBlock + lane), Lane::load(dot.right + i * kBlock + lane));
    };
    Lane::store(dot.sum + lane, Field<Lane>(parameters + lane, kBlock).sum(DotProduct::kLength, product));
  }
}

void bare_loop_avx2(const std::uint32_t* parameters, DotProduct& dot);
void bare_loop_avx512(const std::uint32_t* parameters, DotProduct& dot);

}  // namespace kerneq::eval
