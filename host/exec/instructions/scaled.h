// Products of float matrices whose elements may have 4 or 6 bits, and whose lines may be scaled block by block.
//
// An instruction finds the bits of its operands, and leaves the rest to `FloatDot`:
//
//   const std::vector<Value> a = unpack_fields(cta.values, bytes_of_a, 4);  // and b
//   const FloatDot dot(cta, strand, {a, kE2m1, scales_of_a, kUe4m3}, {b, kE2m1, scales_of_b, kUe4m3}, 64, Type::f32,
//   stamps); sum = dot(sum, row, column);
//
// Each element is multiplied by its scale once, and those products are consecutive nodes. So a line of A times a line
// of B is one run of a sum, as it is without scales.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/microscaling.h"
#include "exec/cta/factors.h"
#include "exec/instructions/products.h"
#include "exec/machine/dot.h"

namespace kerneq::exec {

/// Cuts bytes into fields of `bits`, which is 4 or 6, from the lowest bit of the first byte on.
[[nodiscard]] std::vector<Value> unpack_fields(Values& values, std::span<const Value> bytes, unsigned bits);

/// The real that `encoded_bits(format)` bits stand for, in any microscaling format but ue4m3.
[[nodiscard]] term::TermId microscaled_value(Values& values, const Value& bits, Type format);

struct FloatMatrix {
  /// Line after line, each of `encoded_bits(format)`. A line is a row of A or a column of B.
  std::span<const Value> elements;
  Type format = Type::f32;  ///< any float or sub-byte format; f32 stands for tf32
  /// Bytes, line after line, which divide the elements evenly among them. There may be none.
  std::span<const Value> scales;
  Type scale_format = kUe8m0;  ///< or `kUe4m3`
  bool is_negated = false;
};

/// Works over the reals, with stamps, and on the machine.
class FloatDot {
 public:
  /// A line has `depth` elements. `strand` answers for a ue4m3 whose top bit is set, which PTX gives no meaning.
  FloatDot(Cta& cta, Strand strand, const FloatMatrix& a, const FloatMatrix& b, std::size_t depth, Type sum,
           const MatrixStamps& stamps);

  /// `sum` plus the product of a line of A and a line of B.
  [[nodiscard]] Value operator()(const Value& sum, unsigned row, unsigned column) const {
    if (on_machine_) return (*on_machine_)(sum, row, column);
    return stamps_.sum(values_, add_dot_product(values_, format_, sum, factors_[0][row], factors_[1][column]), format_,
                       of_factors_);
  }

 private:
  Values& values_;
  Type format_;
  Type of_factors_;
  MatrixStamps stamps_;
  std::vector<Factors> factors_;  ///< of A and of B, unless on the machine
  std::optional<MachineDot> on_machine_;
};

}  // namespace kerneq::exec
