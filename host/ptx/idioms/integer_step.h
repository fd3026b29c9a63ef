// Plain integer instructions, decoded, and how many bits their results can need.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ptx/link/dataflow.h"

namespace kerneq::ptx {

/// An instruction with no modifiers but these, whose registers are just as wide as its types say.
struct IntegerStep {
  enum class Op : std::uint8_t { add, sub, mul_lo, mul_hi, mul_wide, mad_lo, shl, shr, bit_and, bit_or, cvt };
  Op op = Op::add;
  bool is_signed = false;  ///< of its sources
  unsigned bits = 0;       ///< of its sources
  unsigned result_bits = 0;
};

[[nodiscard]] std::optional<IntegerStep> decode_integer_step(const Dataflow& dataflow, std::uint32_t position);

/// Compilers pick a magic number that is right only for the values that a dividend can have, so these must be known.
class Magnitudes {
 public:
  explicit Magnitudes(const Dataflow& dataflow) : dataflow_(dataflow) {}

  /// Must be called for each position in turn.
  void visit(std::uint32_t position, const std::optional<IntegerStep>& step);

  /// An n up to `bits` such that the operand, as an unsigned number of that width, is below 2^n.
  [[nodiscard]] unsigned of(const Operand& operand, std::uint32_t at, unsigned bits) const;

 private:
  [[nodiscard]] unsigned of_result(std::uint32_t position, const IntegerStep& step) const;

  const Dataflow& dataflow_;
  std::vector<std::uint8_t> results_;
};

}  // namespace kerneq::ptx
