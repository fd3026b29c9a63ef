// What machine arithmetic lost in one run. It covers every thread that was run, so a loss need not reach a wanted cell.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace kerneq::exec {

/// An instruction that made an infinity of finite operands, or NaN of numbers.
struct Breakdown {
  std::uint32_t launch = 0;
  std::uint32_t instruction = 0;  ///< in its kernel's code
  bool is_nan = false;

  bool operator==(const Breakdown&) const = default;
};

struct Losses {
  std::vector<Breakdown> breakdowns;  ///< each once, the earliest first
  double coarsest_ulp = 0;            ///< of any result that may have been rounded

  void add(const Breakdown& breakdown) {
    if (std::ranges::find(breakdowns, breakdown) == breakdowns.end()) breakdowns.push_back(breakdown);
  }
};

}  // namespace kerneq::exec
