// The rows or columns of a matrix of reals, ready for dot products.
//
// A line is mostly a few strided stretches. With those found once, a dot product costs a few steps for each stretch.
#pragma once

#include <cstdint>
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
  Factors(std::span<const term::TermId> lines, std::size_t depth);

  [[nodiscard]] Line operator[](std::size_t line) const { return Line(stretches_).subspan(line * depth_, depth_); }

 private:
  std::vector<Stretch> stretches_;
  std::size_t depth_;
};

/// The same as `Values::accumulate` on each product in turn.
[[nodiscard]] Value add_dot_product(Values& values, Type format, Value sum, Factors::Line left, Factors::Line right);

}  // namespace kerneq::exec
