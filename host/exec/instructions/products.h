// The arithmetic of the matrix instructions, whichever registers or memory their operands are in.
#pragma once

#include <span>

#include "exec/cta/values.h"

namespace kerneq::exec {

/// An element of A or B over the reals.
[[nodiscard]] term::TermId real_factor(Values& values, const Value& element, Type format);

/// A sum of products of narrow integers, in 32 bits.
struct IntegerDot {
  /// `left` and `right` hold values of 8 bits or fewer, extended to 32.
  [[nodiscard]] Value add(Values& values, const Value& sum, std::span<const Value> left,
                          std::span<const Value> right) const;

  term::Op product = term::Op::word_multiply;  ///< for single bits, `and` or `xor`
  bool saturates = false;
};

}  // namespace kerneq::exec
