// The arithmetic of the matrix instructions, whichever registers or memory their operands are in.
#pragma once

#include <span>

#include "exec/cta/values.h"

#include "term/stamp.h"

namespace kerneq::exec {

/// Has a place only if results are stamped.
struct MatrixStamps {
  /// An element of A or B over the reals.
  [[nodiscard]] term::TermId factor(Values& values, const Value& element, Type format) const;
  /// An element of D, from its exact value.
  [[nodiscard]] Value sum(Values& values, const Value& exact, Type format, Type of_factors) const;

  std::optional<term::Stamp> place;
};

/// A sum of products of narrow integers, in 32 bits.
struct IntegerDot {
  /// `left` and `right` hold values of 8 bits or fewer, extended to 32.
  [[nodiscard]] Value add(Values& values, const Value& sum, std::span<const Value> left,
                          std::span<const Value> right) const;

  term::Op product = term::Op::word_multiply;  ///< for single bits, `and` or `xor`
  bool saturates = false;
};

}  // namespace kerneq::exec
