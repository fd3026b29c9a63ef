// PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions".
//
// An element is read or written by the thread whose register holds it. None of these instructions orders memory.
#include <algorithm>
#include <bit>

#include "exec/instructions/access.h"
#include "exec/instructions/matrix.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

void decode_mma(Decoder& d) {
  const MatrixShape shape = take_matrix_shape(d);
  const std::array orders{d.take_any({Modifier::row, Modifier::col}), d.take_any({Modifier::row, Modifier::col})};
  const std::array types{take_matrix_type(d), take_matrix_type(d), take_matrix_type(d), take_matrix_type(d)};
  if (shape == MatrixShape{8, 8, 4} && types[1].width == 16 && types[2].width == 16 && orders[1]) {
    const auto layout = [](std::optional<Modifier> order) {
      return order == Modifier::row ? Fragment::Layout::four_by_rows : Fragment::Layout::four_by_columns;
    };
    return multiply_matrices(d, shape, types, {layout(orders[0]), layout(orders[1])});
  }
  if (orders[0] != Modifier::row || orders[1] != Modifier::col) throw NotModelled{};
  multiply_matrices(d, shape, types);
}

/// Only checks the bounds and the alignment.
void probe(Cta& cta, Strands strands, const Address& address) {
  const auto nothing = [](const Targets& /*targets*/) {};
  cta.addressing.resolve(address, strands, nothing, nothing);
}

void require_8_by_8_halves(Decoder& d) {
  d.require(Modifier::shape, bit_type(16));
  if (d.instruction.shape != MatrixShape{8, 8}) throw NotModelled{};
}

/// Where each strand's parts of the 8 x 8 matrices of an `ldmatrix` or `stmatrix` are: a word each, or, transposed, two
/// halves. Strand 8 * m + r gives the address of row r of matrix m.
std::vector<Address> matrix_addresses(Decoder& d, std::size_t position, AccessKind access_kind) {
  constexpr unsigned kRowBytes = 16;
  const Modifier count = d.require_any({Modifier::x1, Modifier::x2, Modifier::x4});
  const unsigned parts = d.take(Modifier::trans) ? 2 : 1;
  require_8_by_8_halves(d);
  d.expect_operands(2);
  const Address rows = d.address(position, d.take_space(), kRowBytes, access_kind);
  std::vector<Slot> starts((count == Modifier::x1 ? 1 : count == Modifier::x2 ? 2 : 4) * parts);
  for (Slot& start : starts) start = d.emit.temporary(rows.base.width);
  // Up to sm_75 the strands that give no row need valid addresses too.
  const bool needs_all = d.kernel.target != 0 && d.kernel.target <= 75;
  const std::size_t addressed = needs_all ? kWarpSize : 8 * starts.size() / parts;
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    probe(cta, std::span(warp.strands).first(addressed), rows);
    const View bases = cta.registers[rows.base];
    for (unsigned i = 0; i < starts.size(); ++i) {
      const auto given = std::span(warp.strands).subspan(std::size_t{8} * (i / parts));
      warp.for_each([&](unsigned place, Strand strand) {
        cta.registers.set(starts[i], strand, bases[given[parts == 1 ? place / 4 : place % 4 * 2 + i % 2]]);
      });
    }
  });
  const Slot within = d.emit.resize(
      by_thread(d.emit, [parts](Agent thread) { return parts == 1 ? thread % 4 * 4 : thread % kWarpSize / 4 * 2; }),
      rows.base.width);
  std::vector<Address> addresses;
  addresses.reserve(starts.size());
  for (const Slot start : starts)
    addresses.push_back({d.emit.word(Op::word_add, start, within), rows.offset, rows.space, 4 / parts, access_kind});
  return addresses;
}

void decode_load_matrix(Decoder& d) {
  const std::vector<Address> addresses = matrix_addresses(d, 1, AccessKind::read);
  auto next = addresses.begin();
  for (const ptx::Operand& result : d.elements(0, addresses.size() * next->bytes / 4)) {
    const Slot low = emit_load(d.emit, *next++);
    d.result(result, low.width == 32 ? low : d.emit.concat(emit_load(d.emit, *next++), low));
  }
}

void decode_store_matrix(Decoder& d) {
  const std::vector<Address> addresses = matrix_addresses(d, 0, AccessKind::write);
  const unsigned width = 8 * addresses.front().bytes;
  auto next = addresses.begin();
  for (const ptx::Operand& source : d.elements(1, addresses.size() * width / 32)) {
    const Slot whole = d.source(source, {});
    for (unsigned first = 0; first < 32; first += width)
      emit_store(d.emit, *next++, {d.emit.extract(whole, first, width)});
  }
}

void decode_move_matrix(Decoder& d) {
  require_8_by_8_halves(d);
  d.require(Modifier::trans);
  d.expect_operands(2);
  const Slot whole = d.source(1, {});
  const std::array halves{d.emit.extract(whole, 0, 16), d.emit.extract(whole, 16, 16)};
  const std::array moved{d.emit.temporary(16), d.emit.temporary(16)};
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    warp.for_each([&](unsigned place, Strand strand) {
      const unsigned column = place / 4;
      for (unsigned i = 0; i < 2; ++i) {
        const unsigned row = place % 4 * 2 + i;
        cta.registers.set(moved[i], strand, cta.registers[halves[column % 2]][warp.strands[4 * row + column / 2]]);
      }
    });
  });
  d.result(d.emit.concat(moved[1], moved[0]));
}

/// Where each of a strand's elements is, for a `wmma.load` or `wmma.store`. Those of less than a byte come in words.
std::vector<Address> fragment_addresses(Decoder& d, const Fragment& fragment, std::size_t position,
                                        AccessKind access_kind) {
  constexpr unsigned kLineAlignment = 16;
  Emitter& emit = d.emit;
  const bool by_rows = d.take_any({Modifier::row, Modifier::col}) == Modifier::row;
  d.expect_operands(2, 3);
  const unsigned together = fragment.type.width < 8 ? fragment.per_lane : 1;
  if (together > 1 && by_rows != (fragment.operand == Fragment::Operand::a)) throw NotModelled{};
  const unsigned bytes = together * fragment.type.width / 8;
  const Address start = d.address(position, d.take_space(),
                                  std::clamp(fragment.size() / together * bytes, kLineAlignment, 32U), access_kind);
  const Slot stride =
      d.operand_count() == 3 ? d.source(2, kWord) : emit.constant(32, by_rows ? fragment.columns : fragment.rows);
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    probe(cta, std::span(warp.strands).first(1), start);
    for (const Slot operand : {start.base, stride}) {
      const View view = cta.registers[operand];
      const auto is_alike = [&](Strand strand) { return view[strand] == view[warp.strands[0]]; };
      if (std::ranges::all_of(warp.strands, is_alike) &&
          cta.number_in(warp.strands[0], stride, "a stride") % (together * kLineAlignment / bytes) == 0)
        continue;
      cta.give_up(warp.strands[0],
                  "a matrix whose address or stride differs within a warp, or whose stride is no multiple of 16 bytes");
    }
  });
  const unsigned width = start.base.width;
  const Slot units = emit.word(Op::shift_right_unsigned, stride, std::countr_zero(together));
  const Slot line_bytes = emit.word(Op::word_multiply, emit.resize(units, width), bytes);
  std::vector<Address> addresses;
  for (unsigned element = 0; element < fragment.size(); element += together) {
    const auto coordinate = [&](bool of_row, unsigned scale, unsigned unit) {
      return emit.resize(by_thread(emit,
                                   [=](Agent thread) {
                                     const auto [row, column] = fragment.position(thread % kWarpSize, element);
                                     return (of_row ? row : column) / unit * scale;
                                   }),
                         width);
    };
    const Slot line =
        emit.word(Op::word_add, start.base, emit.word(Op::word_multiply, coordinate(by_rows, 1, 1), line_bytes));
    addresses.push_back({emit.word(Op::word_add, line, coordinate(!by_rows, bytes, together)), start.offset,
                         start.space, bytes, access_kind});
  }
  return addresses;
}

/// Here a fragment is the same whichever way its matrix lay in memory. A GPU's is not, so a product must name the
/// matrix, the layout and the shape that its operand was loaded with.
void require_loaded_as(const Decoder& d, std::size_t position, Modifier matrix, std::optional<Modifier> layout,
                       MatrixShape shape) {
  const std::span registers = d.elements(position);
  bool is_loaded = false;
  for (const ptx::Instruction& load : d.kernel.code) {
    if (load.opcode != Opcode::wmma || !load.has(Modifier::load) || load.operands.empty()) continue;
    if (!std::ranges::equal(load.operands[0].elements, registers, {}, &ptx::Operand::reg, &ptx::Operand::reg)) continue;
    if (load.has(matrix) && layout && load.has(*layout) && load.shape == shape) return;
    is_loaded = true;
  }
  if (is_loaded) throw NotModelled{"a wmma.mma whose layout or shape is not that of the wmma.load of its operand"};
}

void decode_wmma_product(Decoder& d, MatrixShape shape) {
  require_loaded_as(d, 1, Modifier::matrix_a, d.take_any({Modifier::row, Modifier::col}), shape);
  require_loaded_as(d, 2, Modifier::matrix_b, d.take_any({Modifier::row, Modifier::col}), shape);
  const OperandType result = take_matrix_type(d);
  const OperandType second = take_matrix_type(d);
  const bool has_two_types =
      second.is_float() && (second.format == Type::f16 || (second.format == Type::f32 && shape.k == 16));
  if (has_two_types) return multiply_matrices(d, shape, {result, float_type(Type::f16), float_type(Type::f16), second});
  multiply_matrices(d, shape, {result, second, take_matrix_type(d), take_matrix_type(d)});
}

void decode_wmma(Decoder& d) {
  using enum Fragment::Operand;
  const MatrixShape shape = take_matrix_shape(d);
  const auto operation = d.take_any({Modifier::load, Modifier::store, Modifier::mma});
  d.emit.assume("no kernel depends on which thread holds which element of a wmma fragment");
  if (operation == Modifier::mma) return decode_wmma_product(d, shape);
  const auto name = d.take_any({Modifier::matrix_a, Modifier::matrix_b, Modifier::matrix_c, Modifier::matrix_d});
  const Fragment fragment(name == Modifier::matrix_a   ? a
                          : name == Modifier::matrix_b ? b
                                                       : accumulator,
                          shape, take_matrix_type(d));
  if (operation == Modifier::store) {
    if (name != Modifier::matrix_d) throw NotModelled{};
    const std::vector<Address> addresses = fragment_addresses(d, fragment, 0, AccessKind::write);
    const std::vector<Slot> elements = fragment.unpack(d, d.elements(1));
    for (std::size_t i = 0; i < elements.size(); ++i) emit_store(d.emit, addresses[i], {elements[i]});
    return;
  }
  std::vector<Slot> elements;
  for (const Address& address : fragment_addresses(d, fragment, 1, AccessKind::read))
    elements.push_back(emit_load(d.emit, address));
  fragment.pack(d, elements, d.elements(0));
}

}  // namespace

Family tensor_core_family() {
  return {"Tensor cores",
          {{Opcode::mma, decode_mma},
           {Opcode::wmma, decode_wmma},
           {Opcode::ldmatrix, decode_load_matrix},
           {Opcode::stmatrix, decode_store_matrix},
           {Opcode::movmatrix, decode_move_matrix}},
          "Sparse and block-scaled `mma`; shapes of `ldmatrix` and `stmatrix` other than `m8n8`."};
}

}  // namespace kerneq::exec
