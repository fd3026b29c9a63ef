// The sums of products of floats that tensor cores make on the machine.
//
// The PTX ISA leaves their rounding open. Here each instruction rounds once, to the accumulator's format.
#pragma once

#include <span>
#include <vector>

#include "exec/cta/cta.h"
#include "exec/machine/format.h"

namespace kerneq::exec {

class MachineDot {
 public:
  struct Matrix {
    std::span<const Value> elements;  ///< line after line
    Type format = Type::f32;          ///< f32 stands for tf32
    bool is_negated = false;
  };

  MachineDot(Cta& cta, const Matrix& a, const Matrix& b, std::size_t depth, Type sum);

  /// `sum` plus the product of a line of A and a line of B.
  [[nodiscard]] Value operator()(const Value& sum, unsigned row, unsigned column) const;

 private:
  struct Lines {
    std::vector<double> values;
    std::vector<bool> is_undefined;
    std::vector<double> worst;  ///< of each: NaN if it has one, or else its largest magnitude
  };

  [[nodiscard]] Lines lines_of(const Matrix& matrix) const;

  Cta& cta_;
  std::size_t depth_;
  FloatFormat format_;
  Lines a_;
  Lines b_;
};

}  // namespace kerneq::exec
