// The arithmetic of the matrix instructions, whichever registers or memory their operands are in.
#pragma once

#include <span>
#include <vector>

#include "exec/cta/values.h"

#include "term/stamp.h"

namespace kerneq::exec {

/// Has a place only if results are stamped.
struct MatrixStamps {
  /// An element of A or B over the reals.
  [[nodiscard]] term::TermId factor(Values& values, const Value& element, Type format) const {
    return format == Type::f32 && (place || element.tag.kind == Kind::word) ? as_tf32(values, element)
                                                                            : values.real(element, format);
  }
  /// An element of D, from its exact value.
  [[nodiscard]] Value sum(Values& values, const Value& exact, Type format, Type of_factors) const {
    return place ? stamped(values, exact, format, of_factors) : exact;
  }

  std::optional<term::Stamp> place;

 private:
  [[nodiscard]] term::TermId as_tf32(Values& values, const Value& element) const;
  [[nodiscard]] Value stamped(Values& values, const Value& exact, Type format, Type of_factors) const;
};

/// A sum of products of narrow integers, in 32 bits.
struct IntegerDot {
  /// `left` and `right` hold values of 8 bits or fewer, extended to 32.
  [[nodiscard]] Value add(Values& values, const Value& sum, std::span<const Value> left,
                          std::span<const Value> right) const;

  term::Op product = term::Op::word_multiply;  ///< for single bits, `and` or `xor`
  bool saturates = false;
};

/// The products of the lines of two matrices of `i8` or `u8`.
class ByteDot {
 public:
  ByteDot(Values& values, std::span<const Value> a, Type type_of_a, std::span<const Value> b, Type type_of_b,
          std::size_t depth, IntegerDot dot);

  /// `sum` plus the product of a line of A and a line of B.
  [[nodiscard]] Value operator()(const Value& sum, unsigned row, unsigned column) const {
    return dot_.add(values_, sum, std::span(a_).subspan(row * depth_, depth_),
                    std::span(b_).subspan(column * depth_, depth_));
  }

 private:
  Values& values_;
  std::vector<Value> a_;  ///< extended to 32 bits
  std::vector<Value> b_;
  std::size_t depth_;
  IntegerDot dot_;
};

}  // namespace kerneq::exec
