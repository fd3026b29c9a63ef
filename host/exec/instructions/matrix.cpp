#include "exec/instructions/matrix.h"

#include <fmt/core.h>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

struct HeldMatrix {
  Fragment fragment;
  std::vector<Slot> elements;

  /// By rows.
  template <class Convert>
  [[nodiscard]] auto gather(const Cta& cta, const Warp& warp, Convert convert) const {
    std::vector<decltype(convert(Value{}))> matrix(fragment.rows * fragment.columns);
    for (unsigned element = 0; element < elements.size(); ++element) {
      const View view = cta.registers[elements[element]];
      warp.for_each([&](unsigned place, Lane lane) {
        const auto [row, column] = fragment.position(place, element);
        matrix[row * fragment.columns + column] = convert(view[lane]);
      });
    }
    return matrix;
  }
};

struct MatrixProduct {
  HeldMatrix a;
  HeldMatrix b;
  HeldMatrix sums;  ///< C before, and D after

  template <class Factor, class Add>
  void add_products(Cta& cta, const Warp& warp, Factor factor, Add add) const {
    const auto left = a.gather(cta, warp, [&](const Value& value) { return factor(value, a.fragment.type); });
    const auto right = b.gather(cta, warp, [&](const Value& value) { return factor(value, b.fragment.type); });
    const unsigned depth = a.fragment.columns;
    for (unsigned element = 0; element < sums.elements.size(); ++element) {
      const Slot slot = sums.elements[element];
      warp.for_each([&](unsigned place, Lane lane) {
        const auto [row, column] = sums.fragment.position(place, element);
        Value sum = cta.registers[slot][lane];
        for (unsigned k = 0; k < depth; ++k)
          sum = add(sum, left[row * depth + k], right[k * b.fragment.columns + column]);
        cta.registers.set(slot, lane, sum);
      });
    }
  }

  void operator()(Cta& cta, const Warp& warp) const {
    Values& values = cta.values;
    if (const OperandType type = sums.fragment.type; type.is_float()) {
      return add_products(
          cta, warp, [&](const Value& value, OperandType of) { return values.real(value, of.format); },
          [&](const Value& sum, term::TermId x, term::TermId y) { return values.accumulate(type.format, sum, x, y); });
    }
    add_products(
        cta, warp, [](const Value& value, OperandType /*of*/) { return value; },
        [&](const Value& sum, const Value& x, const Value& y) {
          return values.word_operation(term::Op::word_add, sum,
                                       values.word_operation(term::Op::word_multiply, x, y, 32), 32);
        });
  }
};

}  // namespace

Fragment::Fragment(Operand operand, MatrixShape shape, OperandType type)
    : operand(operand),
      type(type),
      rows(operand == Operand::b ? shape.k : shape.m),
      columns(operand == Operand::a ? shape.k : shape.n),
      per_lane(operand == Operand::accumulator ? 2 : std::max(1U, 32 / type.width)) {
  const auto [lines, across] = operand == Operand::b ? std::pair(columns, rows) : std::pair(rows, columns);
  if (lines % 8 != 0 || across % (4 * per_lane) != 0 || type.count != 1 ||
      type.width < (operand == Operand::accumulator ? 16 : 8))
    throw NotModelled{};
}

std::pair<unsigned, unsigned> Fragment::position(unsigned lane, unsigned element) const {
  const unsigned block = element / per_lane;
  const unsigned across = lane % 4 * per_lane + element % per_lane;
  const unsigned width = 4 * per_lane;
  if (operand == Operand::b) return {block % (rows / width) * width + across, block / (rows / width) * 8 + lane / 4};
  return {block % (rows / 8) * 8 + lane / 4, block / (rows / 8) * width + across};
}

std::vector<Slot> Fragment::unpack(Decoder& decoder, std::span<const ptx::Operand> registers) const {
  if (registers.size() < this->registers())
    decoder.malformed(fmt::format("needs {} registers for a matrix", this->registers()));
  std::vector<Slot> elements;
  for (const ptx::Operand& source : registers.first(this->registers())) {
    const Slot whole = decoder.source(source, register_type());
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
  for (const MatrixShape shape : std::initializer_list<MatrixShape>{{8, 8, 4},
                                                                    {8, 8, 16},
                                                                    {16, 8, 4},
                                                                    {16, 8, 8},
                                                                    {16, 8, 16},
                                                                    {16, 8, 32},
                                                                    {16, 16, 8},
                                                                    {16, 16, 16},
                                                                    {32, 8, 16},
                                                                    {8, 32, 16}}) {
    if (decoder.take(fmt::format("m{}n{}k{}", shape.m, shape.n, shape.k))) return shape;
  }
  throw NotModelled{};
}

OperandType take_matrix_type(Decoder& decoder) {
  decoder.rename("tf32", "f32");
  return decoder.take_type();
}

void with_whole_warp(Decoder& decoder, std::function<void(Cta&, const Warp&)> work) {
  decoder.take("sync");
  decoder.take("aligned");
  const auto run = [work = std::move(work)](Cta& cta, const Warp& warp) {
    warp.for_each([&](unsigned /*place*/, Lane lane) {
      if (warp.present == ~0U) return;
      cta.fail(Path::always,
               cta.fault(Trouble::unmodelled, lane, Deed::wait, "a matrix instruction in a warp that is not whole"));
    });
    work(cta, warp);
  };
  // Only threads at this very instruction may meet.
  decoder.emit.add(action::Collective{decoder.emit.constant(32, ~0U),
                                      fmt::format("{}", static_cast<const void*>(&decoder.instruction)), false, run});
}

void multiply_matrices(Decoder& decoder, MatrixShape shape, const std::array<OperandType, 4>& types) {
  using enum Fragment::Operand;
  decoder.expect_operands(4);
  Emitter& emit = decoder.emit;
  const auto held = [&](Fragment::Operand operand, std::size_t position) {
    const Fragment fragment(operand, shape, types.at(position));
    if (fragment.type.is_float() != types[0].is_float() ||
        (operand == accumulator && !fragment.type.is_float() && fragment.type.width != 32))
      throw NotModelled{};
    HeldMatrix matrix{fragment, fragment.unpack(decoder, decoder.elements(position))};
    for (Slot& element : matrix.elements)
      element = fragment.type.is_float() ? element : emit.resize(element, 32, fragment.type.is_signed());
    return matrix;
  };
  MatrixProduct product{held(a, 1), held(b, 2), {{accumulator, shape, types[0]}}};
  for (const Slot addend : held(accumulator, 3).elements) {
    const Slot sum = product.sums.elements.emplace_back(emit.temporary(types[0].width));
    emit.copy(sum, types[0].is_float() ? emit.convert_real({types[0].format}, types[3].format, addend) : addend);
  }
  with_whole_warp(decoder, product);
  product.sums.fragment.pack(decoder, product.sums.elements, decoder.elements(0));
}

}  // namespace kerneq::exec
