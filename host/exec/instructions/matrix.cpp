#include "exec/instructions/matrix.h"

#include <fmt/core.h>

#include <bit>

#include "exec/cta/cta.h"
#include "exec/instructions/matrix_metadata.h"
#include "exec/instructions/scaled.h"

namespace kerneq::exec {
namespace {

/// `Fragment::position`, by element and then by lane.
std::vector<std::pair<unsigned, unsigned>> positions_in(const Fragment& fragment) {
  std::vector<std::pair<unsigned, unsigned>> positions(std::size_t{fragment.size()} * kWarpSize);
  for (unsigned i = 0; i < positions.size(); ++i) positions[i] = fragment.position(i % kWarpSize, i / kWarpSize);
  return positions;
}

struct HeldMatrix {
  Fragment fragment;
  std::vector<Slot> elements;  ///< or whole registers, which hold several with the first lowest
  std::vector<std::pair<unsigned, unsigned>> positions = positions_in(fragment);

  [[nodiscard]] unsigned element_width() const {
    return fragment.type.is_float() && fragment.operand != Fragment::Operand::accumulator
               ? encoded_bits(fragment.type.format)
               : elements[0].width;
  }

  /// By rows, or for B by columns.
  [[nodiscard]] std::vector<Value> gather(const Cta& cta, const Warp& warp) const {
    std::vector<Value> matrix(std::size_t{fragment.rows} * fragment.columns);
    const bool is_b = fragment.operand == Fragment::Operand::b;
    const std::size_t row_step = is_b ? 1 : fragment.columns;
    const std::size_t column_step = is_b ? fragment.rows : 1;
    const unsigned container = elements[0].width * elements.size() / fragment.size();
    const unsigned width = element_width();
    // An e2m1 that has a byte to itself lies in the middle of it.
    const unsigned padding = width == 4 && container == 8 ? 2 : 0;
    const auto* position = positions.data();
    for (const Slot slot : elements) {
      const View view = cta.registers[slot];
      for (unsigned first = padding; first < slot.width; first += container) {
        for (const Strand strand : warp.strands) {
          const auto [row, column] = *position++;
          matrix[row * row_step + column * column_step] = cta.values.extract(view[strand], slot.width, first, width);
        }
      }
    }
    return matrix;
  }
};

struct MatrixProduct {
  HeldMatrix a;
  HeldMatrix b;
  HeldMatrix c;
  HeldMatrix d;
  IntegerDot dot;
  MatrixStamps stamps;
  std::optional<Sparsity> sparsity;
  std::vector<BlockScales> scales;  ///< of A and of B, or none

  /// Adds the products of the lines of `left` with those of `right` to as many rows of `sums`.
  void add_products(Cta& cta, Strand strand, const FloatMatrix& left, const FloatMatrix& right,
                    std::span<Value> sums) const {
    const std::size_t depth = a.fragment.columns;
    const unsigned columns = d.fragment.columns;
    const auto add_each = [&](const auto& add) {
      for (unsigned row = 0; row < sums.size() / columns; ++row) {
        const unsigned first = d.fragment.layout == Fragment::Layout::blocks ? 0 : row / 8 * 8;
        for (unsigned column = 0; column < columns; ++column) {
          Value& sum = sums[row * columns + column];
          sum = add(sum, row, first + column);
        }
      }
    };
    if (d.fragment.type.is_float())
      return add_each(FloatDot(cta, strand, left, right, depth, d.fragment.type.format, stamps));
    add_each([&](const Value& sum, unsigned row, unsigned column) {
      return dot.add(cta.values, sum, left.elements.subspan(row * depth, depth),
                     right.elements.subspan(column * depth, depth));
    });
  }

  void operator()(Cta& cta, const Warp& warp) const {
    std::vector<Value> of_a = a.gather(cta, warp);
    const std::vector<Value> of_b = b.gather(cta, warp);
    std::vector<Value> sums = c.gather(cta, warp);
    std::array<std::vector<Value>, 2> bytes;
    for (std::size_t i = 0; i < scales.size(); ++i) bytes.at(i) = scales[i].gather(cta, warp);
    const Type scale_format = scales.empty() ? kUe8m0 : scales[0].format;
    FloatMatrix left{of_a, a.fragment.type.format, bytes[0], scale_format};
    FloatMatrix right{of_b, b.fragment.type.format, bytes[1], scale_format};
    if (!sparsity) add_products(cta, warp.strands[0], left, right, sums);
    for (unsigned row = 0; sparsity && row < a.fragment.rows; ++row) {
      const auto of_row = [&](std::vector<Value>& matrix) {
        const std::size_t length = matrix.size() / a.fragment.rows;
        return std::span(matrix).subspan(row * length, length);
      };
      const std::vector<Value> partners =
          sparsity->partners(cta, warp.strands, row, of_row(of_a), a.element_width(), of_b, b.element_width());
      left.elements = of_row(of_a);
      left.scales = of_row(bytes[0]);
      right.elements = partners;
      add_products(cta, warp.strands[0], left, right, of_row(sums));
    }
    for (unsigned element = 0; element < d.elements.size(); ++element) {
      warp.for_each([&](unsigned place, Strand strand) {
        const auto [row, column] = d.positions[element * kWarpSize + place];
        cta.registers.set(d.elements[element], strand, sums[row * d.fragment.columns + column]);
      });
    }
  }
};

/// Takes `.block_scale` and what goes with it. The operands start at `position`.
std::vector<BlockScales> take_block_scales(Decoder& decoder, std::size_t position) {
  using enum Modifier;
  if (!decoder.take(block_scale)) return {};
  const Modifier kind = decoder.require_any({kind_mxf8f6f4, kind_mxf4, kind_mxf4nvf4});
  const unsigned per_line = decoder.take_from<unsigned>({{scale_vec_1x, 1}, {scale_vec_2x, 2}, {scale_vec_4x, 4}})
                                .value_or(kind == kind_mxf8f6f4 ? 1 : 2);
  const Type format = decoder.take_any_type().format;
  if (format != kUe8m0 && format != kUe4m3) throw NotModelled{};
  return {{decoder, position, true, per_line, format}, {decoder, position + 2, false, per_line, format}};
}

/// PTX ISA, "Matrix Fragments for mma.m8n8k4 with .f16 floating point type".
std::pair<unsigned, unsigned> position_among_four(const Fragment& fragment, unsigned lane, unsigned element) {
  // The first line of the lane's product, or of the second half of that.
  const unsigned first = lane % 16 / 4 * 8 + lane / 16 * 4;
  const bool by_rows = fragment.layout == Fragment::Layout::four_by_rows;
  if (fragment.operand == Fragment::Operand::b)
    return by_rows ? std::pair(lane % 4, first + element) : std::pair(element, first + lane % 4);
  if (fragment.type.width == 32) return {first + lane % 2 + (element & 2U), (element & 5U) + (lane & 2U)};
  return by_rows ? std::pair(first + lane % 4, element) : std::pair(first + element, lane % 4);
}

IntegerDot take_integer_dot(Decoder& decoder, OperandType factor) {
  if (factor.width > 1) return {.saturates = decoder.take(Modifier::satfinite)};
  const Modifier product = decoder.require_any({Modifier::and_, Modifier::xor_});
  decoder.require(Modifier::popc);
  return {product == Modifier::and_ ? term::Op::word_and : term::Op::word_xor};
}

}  // namespace

Fragment::Fragment(Operand operand, MatrixShape shape, OperandType type, Layout layout)
    : operand(operand),
      type(type),
      layout(layout),
      rows(operand == Operand::b ? shape.k : shape.m),
      columns(operand == Operand::a ? shape.k : shape.n),
      per_lane(operand == Operand::accumulator ? 2 : std::max(1U, 32 / type.width)) {
  if (type.count != 1 || (operand == Operand::accumulator && type.width < 16)) throw NotModelled{};
  unsigned& lines = operand == Operand::b ? columns : rows;
  const unsigned across = operand == Operand::b ? rows : columns;
  if (layout != Layout::blocks) {
    lines *= 4;
  } else if (lines % 8 != 0 || across % (4 * per_lane) != 0) {
    throw NotModelled{};
  }
}

std::pair<unsigned, unsigned> Fragment::position(unsigned lane, unsigned element) const {
  if (layout != Layout::blocks) return position_among_four(*this, lane, element);
  const unsigned block = element / per_lane;
  const unsigned across = lane % 4 * per_lane + element % per_lane;
  const unsigned width = 4 * per_lane;
  if (operand == Operand::b) return {block % (rows / width) * width + across, block / (rows / width) * 8 + lane / 4};
  return {block % (rows / 8) * 8 + lane / 4, block / (rows / 8) * width + across};
}

std::vector<Slot> Fragment::sources(Decoder& decoder, std::span<const ptx::Operand> registers) const {
  if (registers.size() < this->registers())
    decoder.malformed(fmt::format("needs {} registers for a matrix", this->registers()));
  std::vector<Slot> slots;
  for (const ptx::Operand& source : registers.first(this->registers()))
    slots.push_back(decoder.source(source, register_type()));
  return slots;
}

std::vector<Slot> Fragment::unpack(Decoder& decoder, std::span<const ptx::Operand> registers) const {
  std::vector<Slot> elements;
  for (const Slot whole : sources(decoder, registers)) {
    for (unsigned first = 0; first < whole.width; first += type.width)
      elements.push_back(decoder.emit.extract(whole, first, type.width));
  }
  return elements;
}

void Fragment::pack(Decoder& decoder, std::span<const Slot> elements, std::span<const ptx::Operand> registers) const {
  if (registers.size() < this->registers())
    decoder.malformed(fmt::format("needs {} registers for a matrix", this->registers()));
  std::size_t next = 0;
  for (const ptx::Operand& result : registers) {
    Slot whole = elements[next++ % elements.size()];
    while (whole.width < register_type().width) whole = decoder.emit.concat(elements[next++ % elements.size()], whole);
    decoder.result(result, whole);
  }
}

MatrixShape take_matrix_shape(Decoder& decoder) {
  decoder.require(Modifier::shape);
  const MatrixShape shape = decoder.instruction.shape;
  for (const auto& [m, n] : {std::pair{8U, 8U}, {16U, 8U}, {16U, 16U}, {32U, 8U}, {8U, 32U}}) {
    if (shape.m == m && shape.n == n && shape.k >= 4 && shape.k <= 256 && std::has_single_bit(shape.k)) return shape;
  }
  throw NotModelled{};
}

OperandType take_matrix_type(Decoder& decoder) {
  const OperandType type = decoder.take_any_type();
  if (type == kPredicate || type.width > 64 || is_microscaling(type.format)) throw NotModelled{};
  return type.is_tf32 ? float_type(Type::f32) : type;
}

void with_whole_warp(Decoder& decoder, std::function<void(Cta&, const Warp&)> work) {
  decoder.take(Modifier::sync);
  decoder.take(Modifier::aligned);
  decoder.take_team();
  const auto run = [work = std::move(work)](Cta& cta, const Warp& warp) {
    if (warp.present != ~0U)
      cta.give_up(warp.strands[std::countr_zero(warp.present)], "a matrix instruction in a warp that is not whole");
    work(cta, warp);
  };
  // Only threads at this very instruction may meet.
  decoder.emit.add(action::Collective{decoder.emit.constant(32, ~0U),
                                      fmt::format("{}", static_cast<const void*>(&decoder.instruction)), false, run});
}

void multiply_matrices(Decoder& decoder, MatrixShape shape, const std::array<OperandType, 4>& types,
                       std::array<Fragment::Layout, 2> layouts) {
  using enum Fragment::Operand;
  using enum Fragment::Layout;
  Emitter& emit = decoder.emit;
  const OperandType result = types[0];
  if (result.width == 64) decoder.take_any({Modifier::rn, Modifier::rz, Modifier::rm, Modifier::rp});
  const IntegerDot dot = result.is_float() ? IntegerDot{} : take_integer_dot(decoder, types[1]);
  const std::optional<Sparsity> sparsity = Sparsity::take(decoder, 4, types[1], shape.k);
  const std::size_t before_scales = sparsity ? 6 : 4;
  std::vector<BlockScales> scales = take_block_scales(decoder, before_scales);
  if ((sparsity || !scales.empty()) && (shape.m != 16 || shape.n != 8)) throw NotModelled{};
  decoder.expect_operands(before_scales + 2 * scales.size());
  const auto fragment = [&](Fragment::Operand operand, std::size_t position, Fragment::Layout layout) {
    const OperandType type = types.at(position);
    const bool suits_integers = operand == accumulator ? type.width == 32 : type.width <= 8;
    if (type.is_float() != result.is_float() || (!type.is_float() && !suits_integers)) throw NotModelled{};
    return Fragment(operand, {shape.m, shape.n, sparsity && operand == a ? shape.k / 2 : shape.k}, type, layout);
  };
  const auto held = [&](Fragment::Operand operand, std::size_t position, Fragment::Layout layout) {
    HeldMatrix matrix{fragment(operand, position, layout), {}};
    const OperandType type = matrix.fragment.type;
    if (type.is_float() && operand != accumulator)
      return HeldMatrix{matrix.fragment, matrix.fragment.sources(decoder, decoder.elements(position))};
    for (const Slot element : matrix.fragment.unpack(decoder, decoder.elements(position))) {
      matrix.elements.push_back(type.is_float() ? emit.convert_real({result.format}, type.format, element)
                                                : emit.resize(element, 32, type.is_signed()));
    }
    return matrix;
  };
  const Fragment::Layout of_sums = layouts[0] == blocks ? blocks : four_by_rows;
  MatrixProduct product{held(a, 1, layouts[0]),
                        held(b, 2, layouts[1]),
                        held(accumulator, 3, of_sums),
                        {fragment(accumulator, 0, of_sums), {}},
                        dot,
                        {emit.placed({})},
                        sparsity,
                        std::move(scales)};
  product.d.elements.resize(product.d.fragment.size());
  for (Slot& element : product.d.elements) element = emit.temporary(result.width);
  with_whole_warp(decoder, product);
  product.d.fragment.pack(decoder, product.d.elements, decoder.elements(0));
}

}  // namespace kerneq::exec
