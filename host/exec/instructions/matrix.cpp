#include "exec/instructions/matrix.h"

#include <fmt/core.h>

#include <bit>

#include "exec/cta/cta.h"
#include "exec/cta/factors.h"
#include "exec/machine/dot.h"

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

  /// By rows, or for B by columns.
  template <class Convert>
  [[nodiscard]] auto gather(const Cta& cta, const Warp& warp, Convert convert) const {
    std::vector<decltype(convert(Value{}))> matrix(fragment.rows * fragment.columns);
    const bool is_b = fragment.operand == Fragment::Operand::b;
    const std::size_t row_step = is_b ? 1 : fragment.columns;
    const std::size_t column_step = is_b ? fragment.rows : 1;
    const std::size_t together = fragment.size() / elements.size();
    const auto* position = positions.data();
    for (const Slot slot : elements) {
      const View view = cta.registers[slot];
      const auto width = static_cast<unsigned>(slot.width / together);
      for (unsigned first = 0; first < slot.width; first += width) {
        for (const Strand strand : warp.strands) {
          const auto [row, column] = *position++;
          matrix[row * row_step + column * column_step] =
              convert(cta.values.extract(view[strand], slot.width, first, width));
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

  /// `add(sum, row of A, column of B)` gives an element of D.
  template <class Add>
  void add_products(Cta& cta, const Warp& warp, Add add) const {
    const auto sums = c.gather(cta, warp, [](const Value& value) { return value; });
    for (unsigned element = 0; element < d.elements.size(); ++element) {
      warp.for_each([&](unsigned place, Strand strand) {
        const auto [row, column] = d.positions[element * kWarpSize + place];
        const unsigned of_b = d.fragment.layout == Fragment::Layout::blocks ? column : row / 8 * 8 + column;
        cta.registers.set(d.elements[element], strand, add(sums[row * c.fragment.columns + column], row, of_b));
      });
    }
  }

  void operator()(Cta& cta, const Warp& warp) const {
    Values& values = cta.values;
    const std::size_t depth = a.fragment.columns;
    if (const OperandType type = d.fragment.type; type.is_float() && cta.memory.machine() == nullptr) {
      const auto factors = [&](const HeldMatrix& matrix) {
        const auto real = [&](const Value& value) { return stamps.factor(values, value, matrix.fragment.type.format); };
        return Factors(values.store(), matrix.gather(cta, warp, real), depth);
      };
      const Factors left = factors(a);
      const Factors right = factors(b);
      return add_products(cta, warp, [&](const Value& sum, unsigned row, unsigned column) {
        return stamps.sum(values, add_dot_product(values, type.format, sum, left[row], right[column]), type.format,
                          a.fragment.type.format);
      });
    }
    const auto as_it_is = [](const Value& value) { return value; };
    const std::vector<Value> left = a.gather(cta, warp, as_it_is);
    const std::vector<Value> right = b.gather(cta, warp, as_it_is);
    if (const OperandType type = d.fragment.type; type.is_float()) {
      return add_products(
          cta, warp,
          MachineDot(cta, {left, a.fragment.type.format}, {right, b.fragment.type.format}, depth, type.format));
    }
    add_products(cta, warp, [&](const Value& sum, unsigned row, unsigned column) {
      return dot.add(values, sum, std::span(left).subspan(row * depth, depth),
                     std::span(right).subspan(column * depth, depth));
    });
  }
};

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
  if (type == kPredicate || type.width > 64) throw NotModelled{};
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
  decoder.expect_operands(4);
  const auto fragment = [&](Fragment::Operand operand, std::size_t position, Fragment::Layout layout) {
    const OperandType type = types.at(position);
    const bool suits_integers = operand == accumulator ? type.width == 32 : type.width <= 8;
    if (type.is_float() != result.is_float() || (!type.is_float() && !suits_integers)) throw NotModelled{};
    return Fragment(operand, shape, type, layout);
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
                        {emit.placed({})}};
  product.d.elements.resize(product.d.fragment.size());
  for (Slot& element : product.d.elements) element = emit.temporary(result.width);
  with_whole_warp(decoder, product);
  product.d.fragment.pack(decoder, product.d.elements, decoder.elements(0));
}

}  // namespace kerneq::exec
