// The arithmetic of the matrix instructions, whichever registers or memory their operands are in.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/cta/factors.h"
#include "exec/machine/dot.h"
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

/// A or B, line after line.
struct Multiplicand {
  std::vector<Value> elements;
  ptx::OperandType type;
  bool is_negated = false;
};

/// The products of each row of A with each column of B: of integers or of floats, as terms or on the machine.
class DotProducts {
 public:
  DotProducts(Cta& cta, Multiplicand a, Multiplicand b, unsigned depth, ptx::OperandType sum,
              const MatrixStamps& stamps, IntegerDot dot);

  [[nodiscard]] Value add(const Value& sum, unsigned row, unsigned column) const {
    if (!factors_) return add_otherwise(sum, row, column);
    const Value exact = add_dot_product(values_, format_, sum, factors_->first[row], factors_->second[column]);
    return stamps_.sum(values_, exact, format_, a_.type.format);
  }

 private:
  [[nodiscard]] Factors factors_of(const Multiplicand& matrix) const;
  [[nodiscard]] Value add_otherwise(const Value& sum, unsigned row, unsigned column) const;

  Values& values_;
  Multiplicand a_;
  Multiplicand b_;
  std::size_t depth_;
  Type format_;
  MatrixStamps stamps_;
  IntegerDot dot_;
  std::optional<std::pair<Factors, Factors>> factors_;
  std::optional<MachineDot> on_machine_;
};

}  // namespace kerneq::exec
