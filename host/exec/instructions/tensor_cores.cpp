// PTX ISA, "Warp Level Matrix Multiply-Accumulate Instructions".
//
// An element is read or written by the thread whose register holds it. None of these instructions orders memory.
#include <algorithm>
#include <bit>

#include "base/microscaling.h"
#include "exec/instructions/access.h"
#include "exec/instructions/matrix.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// The type of A or B in an `mma`. Its kind may give each element a byte.
OperandType take_factor_type(Decoder& d) {
  const bool has_bytes = d.instruction.has_any({Modifier::kind_f8f6f4, Modifier::kind_mxf8f6f4});
  if (!has_bytes && !d.instruction.has(Modifier::block_scale)) return take_matrix_type(d);
  OperandType type = d.take_any_type();
  if (has_bytes ? !is_sub_byte(type.format) && !is_fp8(type.format) : type.format != kE2m1) throw NotModelled{};
  if (has_bytes) type.width = 8;
  return type;
}

void decode_mma(Decoder& d) {
  const MatrixShape shape = take_matrix_shape(d);
  const std::array orders{d.take_any({Modifier::row, Modifier::col}), d.take_any({Modifier::row, Modifier::col})};
  const std::array types{take_matrix_type(d), take_factor_type(d), take_factor_type(d), take_matrix_type(d)};
  d.take(Modifier::kind_f8f6f4);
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

/// How an `ldmatrix` or `stmatrix` deals the rows of its matrices, each of 16 bytes, to a warp. Lane `rows * m + r`
/// gives the address of row r of matrix m.
///
/// A register is made of *pieces*, which are apart in memory. Without `.trans`, a quad has a row. With it, quad q has
/// column q, and q + 8 if there is one, and each of its lanes has a quarter of the rows.
struct Deal {
  explicit Deal(Decoder& d) : is_transposed(d.take(Modifier::trans)), pieces(is_transposed ? 2 : 1), bits(32 / pieces) {
    d.require(Modifier::shape);
    const MatrixShape shape = d.instruction.shape;
    if (shape == MatrixShape{8, 8}) {
      d.require(bit_type(16));
      return;
    }
    const bool loads = d.instruction.opcode == Opcode::ldmatrix;
    pieces = 4;
    if (loads && d.take(Modifier::b8x16)) {
      bits = d.require_any({Modifier::b4x16_p64, Modifier::b6x16_p32}) == Modifier::b4x16_p64 ? 4 : 6;
    } else {
      d.require(bit_type(bits = 8));
    }
    const bool exists =
        is_transposed ? shape == MatrixShape{16, loads ? 16U : 8U} : shape == MatrixShape{8, 16} && bits < 8;
    if (!exists) throw NotModelled{};
    if (is_transposed) rows = shape.n;
  }

  /// Of one matrix.
  [[nodiscard]] unsigned pieces_in_lane() const { return pieces * rows / 8; }
  [[nodiscard]] unsigned row(unsigned lane, unsigned piece) const {
    return is_transposed ? lane % 4 * (rows / 4) + piece % (rows / 4) : lane / 4;
  }
  /// A piece's first bit in its row is the sum of these two.
  [[nodiscard]] unsigned bits_by_lane(unsigned lane) const {
    return bits * (is_transposed ? lane / 4 : lane % 4 * pieces);
  }
  [[nodiscard]] unsigned bits_by_piece(unsigned piece) const {
    return bits * (is_transposed ? piece / (rows / 4) * 8 : piece);
  }

  bool is_transposed;
  unsigned pieces;  ///< of a register
  unsigned bits;    ///< of a piece in memory
  unsigned rows = 8;
};

/// Where each strand's pieces start.
std::vector<Address> piece_addresses(Decoder& d, const Deal& deal, std::size_t position, AccessKind access_kind) {
  constexpr unsigned kRowBytes = 16;
  const Modifier count = d.require_any({Modifier::x1, Modifier::x2, Modifier::x4});
  const unsigned matrices = count == Modifier::x1 ? 1 : count == Modifier::x2 ? 2 : 4;
  if (matrices * deal.rows > kWarpSize) throw NotModelled{};
  d.expect_operands(2);
  const Address rows = d.address(position, d.take_space(), kRowBytes, access_kind);
  const unsigned each = deal.pieces_in_lane();
  std::vector<Slot> starts(std::size_t{matrices} * each);
  for (Slot& start : starts) start = d.emit.temporary(rows.base.width);
  // Up to sm_75 the strands that give no row need valid addresses too.
  const bool needs_all = d.kernel.target != 0 && d.kernel.target <= 75;
  const std::size_t addressed = needs_all ? kWarpSize : matrices * deal.rows;
  with_whole_warp(d, [=](Cta& cta, const Warp& warp) {
    probe(cta, std::span(warp.strands).first(addressed), rows);
    const View bases = cta.registers[rows.base];
    for (unsigned i = 0; i < starts.size(); ++i) {
      const auto given = std::span(warp.strands).subspan(std::size_t{deal.rows} * (i / each));
      warp.for_each([&, piece = i % each](unsigned place, Strand strand) {
        cta.registers.set(starts[i], strand, bases[given[deal.row(place, piece)]]);
      });
    }
  });
  const Slot within = d.emit.resize(
      by_thread(d.emit, [deal](Agent thread) { return deal.bits_by_lane(thread % kWarpSize) / 8; }), rows.base.width);
  std::vector<Address> addresses;
  addresses.reserve(starts.size());
  for (unsigned i = 0; i < starts.size(); ++i) {
    addresses.push_back({d.emit.word(Op::word_add, starts[i], within), rows.offset + deal.bits_by_piece(i % each) / 8,
                         rows.space, (deal.bits + 7) / 8, access_kind});
  }
  return addresses;
}

/// One of less than a byte is extended with zeros.
Slot load_piece(Emitter& emit, const Deal& deal, unsigned piece, Address address) {
  const Slot low = emit_load(emit, address);
  if (deal.bits >= 8) return low;
  ++address.offset;
  const Slot bytes = deal.bits == 4 ? low : emit.concat(emit_load(emit, address), low);
  const Slot field = emit.compute(deal.bits, [=](Cta& cta, Strands strands, Slot out) {
    const View source = cta.registers[bytes];
    cta.registers.fill(out, strands, [&](Strand strand) {
      const unsigned first = deal.bits_by_lane(cta.states[strand].thread % kWarpSize) + deal.bits_by_piece(piece);
      return cta.values.extract(source[strand], bytes.width, first % 8, deal.bits);
    });
  });
  return emit.resize(field, 8);
}

void decode_load_matrix(Decoder& d) {
  const Deal deal(d);
  const std::vector<Address> addresses = piece_addresses(d, deal, 1, AccessKind::read);
  unsigned next = 0;
  for (const ptx::Operand& result : d.elements(0, addresses.size() / deal.pieces)) {
    Slot whole;
    for (unsigned i = 0; i < deal.pieces; ++i, ++next) {
      const Slot piece = load_piece(d.emit, deal, next % deal.pieces_in_lane(), addresses[next]);
      whole = i == 0 ? piece : d.emit.concat(piece, whole);
    }
    d.result(result, whole);
  }
}

void decode_store_matrix(Decoder& d) {
  const Deal deal(d);
  const std::vector<Address> addresses = piece_addresses(d, deal, 0, AccessKind::write);
  auto next = addresses.begin();
  for (const ptx::Operand& source : d.elements(1, addresses.size() / deal.pieces)) {
    const Slot whole = d.source(source, {});
    for (unsigned first = 0; first < 32; first += deal.bits)
      emit_store(d.emit, *next++, {d.emit.extract(whole, first, deal.bits)});
  }
}

void decode_move_matrix(Decoder& d) {
  d.require(Modifier::shape, bit_type(16), Modifier::trans);
  if (d.instruction.shape != MatrixShape{8, 8}) throw NotModelled{};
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
           {Opcode::movmatrix, decode_move_matrix}}};
}

}  // namespace kerneq::exec
