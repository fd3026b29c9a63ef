// How a warp's registers hold a matrix, and the product of matrices that are held so.
//
// Every dense layout of `mma` is made of blocks of 8 lines by 4 lanes: lane l has line l / 4, and `per_lane` elements
// from (l % 4) * per_lane on. A line is a row, or for B a column. Blocks go down the rows first.
//
// The exception is `m8n8k4` on f16, which is four products, each among eight lanes. Their matrices are taken as one:
// those of A and of the accumulator one below another, and those of B side by side.
#pragma once

#include <array>
#include <utility>
#include <vector>

#include "exec/instructions/decoder.h"
#include "exec/instructions/products.h"

namespace kerneq::exec {

struct Fragment {
  enum class Operand : std::uint8_t { a, b, accumulator };

  enum class Layout : std::uint8_t { blocks, four_by_rows, four_by_columns };

  Fragment(Operand operand, MatrixShape shape, OperandType type, Layout layout = Layout::blocks);

  /// The elements that each lane holds.
  [[nodiscard]] unsigned size() const { return rows * columns / kWarpSize; }
  [[nodiscard]] OperandType register_type() const { return {.width = std::max(type.width, 32U)}; }
  [[nodiscard]] unsigned registers() const { return size() * type.width / register_type().width; }
  /// The row and the column of one of a lane's elements.
  [[nodiscard]] std::pair<unsigned, unsigned> position(unsigned lane, unsigned element) const;

  /// The first `registers()` of them.
  [[nodiscard]] std::vector<Slot> sources(Decoder& decoder, std::span<const ptx::Operand> registers) const;
  /// The same, cut into elements.
  [[nodiscard]] std::vector<Slot> unpack(Decoder& decoder, std::span<const ptx::Operand> registers) const;
  /// Makes the elements the instruction's results, over again if there are more registers.
  void pack(Decoder& decoder, std::span<const Slot> elements, std::span<const ptx::Operand> registers) const;

  Operand operand;
  OperandType type;
  Layout layout;
  unsigned rows;
  unsigned columns;
  unsigned per_lane;
};

/// A modifier such as `.m16n8k16`.
[[nodiscard]] MatrixShape take_matrix_shape(Decoder& decoder);
/// The next type, with `.tf32` as f32. Only A and B can have one of less than a byte.
[[nodiscard]] OperandType take_matrix_type(Decoder& decoder);

/// Takes `.sync.aligned`, and runs `work` once all 32 threads of a warp are at this instruction.
void with_whole_warp(Decoder& decoder, std::function<void(Cta&, const Warp&)> work);

/// D = A * B + C, for operands 0 to 3 and their types in that order. `layouts` are those of A and B. Takes the
/// modifiers that say how to multiply and add, and the operands of a sparse or a block-scaled product.
void multiply_matrices(Decoder& decoder, MatrixShape shape, const std::array<OperandType, 4>& types,
                       std::array<Fragment::Layout, 2> layouts = {});

}  // namespace kerneq::exec
