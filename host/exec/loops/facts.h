// What the CTAs of a launch have found out about its loops, so that the next CTA need not find it again.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace kerneq::exec {

struct LoopFacts {
  struct Loop {
    /// The turns after which it last repeated itself, or 0, and what each live register gained in them.
    unsigned period = 0;
    std::vector<std::int64_t> gains;
    bool writes_memory = false;  ///< shared or local
    bool must_unroll = false;
  };

  std::map<std::uint32_t, Loop> loops;  ///< by their first actions
  bool must_unroll_stores = false;      ///< the loops that store to global memory
  bool must_unroll_all = false;

  void add(const LoopFacts& other) {
    for (const auto& [head, loop] : other.loops) {
      if (Loop& own = loops[head]; !own.must_unroll && (loop.must_unroll || loop.period != 0)) own = loop;
    }
    must_unroll_stores |= other.must_unroll_stores;
    must_unroll_all |= other.must_unroll_all;
  }
};

}  // namespace kerneq::exec
