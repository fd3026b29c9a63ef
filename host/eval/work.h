// What a tape will cost its instances, and which variables are worth keeping in memory for it.
#pragma once

#include <cstdint>
#include <vector>

#include "kerneq/tape.h"

namespace kerneq::eval {

/// For one prime, over all instances. A count that does not fit is cut down to 2^48.
struct Work {
  std::uint64_t multiplications = 0;
  std::uint64_t effort = 0;  ///< the time, in products of a sum
};

[[nodiscard]] Work work_of(const Tape& tape, const Instances& instances);

/// The greatest value of each argument.
[[nodiscard]] std::vector<std::int64_t> greatest_arguments(const Instances& instances);

/// Gathers what the `dot`s of some tapes read.
class BufferPlan {
 public:
  void add(const Tape& tape, const Instances& instances);
  /// Windows on the tensors whose elements are read more than once on average, for as long as `rows` last.
  [[nodiscard]] Buffers buffers(std::uint64_t rows) const;

 private:
  struct Reads {
    std::int64_t lowest = INT64_MAX;
    std::int64_t highest = INT64_MIN;
    double count = 0;
  };

  std::vector<Reads> reads_;  ///< by `window_index`
};

}  // namespace kerneq::eval
