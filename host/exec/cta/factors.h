// The rows or columns of a matrix of reals, ready for dot products.
//
// A line is mostly a few strided stretches. With those found once, a dot product costs a few steps for each stretch.
// A line of scattered nodes, such as a row of softmax weights, is first made one stretch: each x becomes a new node
// 1 * x, and those are consecutive. Any copy of the sum simplifies them away.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "exec/cta/values.h"

namespace kerneq::exec {

class Factors {
 public:
  /// The longest progression that starts at a factor. If it has several, they are finite, and all or none are zero.
  struct Stretch {
    term::TermId first;
    std::int32_t step = 0;
    std::uint32_t count = 1;
  };
  using Line = std::span<const Stretch>;

  /// `lines` lie end to end, and each has `depth` terms.
  Factors(term::Store& store, std::vector<term::TermId> lines, std::size_t depth);

  [[nodiscard]] Line operator[](std::size_t line) const { return Line(stretches_).subspan(line * depth_, depth_); }

 private:
  std::vector<Stretch> stretches_;
  std::size_t depth_;
};

/// The same as `Values::accumulate` on each product in turn.
[[nodiscard]] inline Value add_dot_product(Values& values, Type format, Value sum, Factors::Line left,
                                           Factors::Line right) {
  const Tag growing = Tag::of(Kind::sum, format);
  for (std::size_t k = 0; k < left.size();) {
    const term::Run run{left[k].first, right[k].first, left[k].step, right[k].step,
                        std::min(left[k].count, right[k].count)};
    if (term::vanishes(run.left, run.right)) {
      k += run.count;
    } else if (const auto longer = run.count > 1 && sum.tag == growing
                                       ? values.accumulators().prolong(Accumulator(sum.bits), run)
                                       : std::nullopt) {
      sum.bits = static_cast<std::uint64_t>(*longer);
      k += run.count;
    } else {
      sum = values.accumulate(format, sum, run.left, run.right);
      ++k;
    }
  }
  return sum;
}

}  // namespace kerneq::exec
