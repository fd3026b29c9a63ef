// PTX ISA, "Logic and Shift Instructions", and the instructions on fields of bits.
#include "exec/instructions/integer.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// A 32-bit count of bits as an operand of `width` bits, with any count beyond the width taken as the width.
Slot bit_count(Emitter& emit, Slot count, unsigned width) {
  if (width < count.width) count = extremum(emit, false, false, count, emit.constant(count.width, width));
  return emit.resize(count, width);
}

Slot shifted(Emitter& emit, Op op, Slot x, Slot count) { return emit.word(op, x, bit_count(emit, count, x.width)); }

/// As many low bits set as `count` says.
Slot ones(Emitter& emit, unsigned width, Slot count) {
  return emit.complement(shifted(emit, Op::shift_left, emit.constant(width, ~std::uint64_t{0}), count));
}

/// The bits of `then` where `mask` has ones, and those of `otherwise` elsewhere.
Slot blend(Emitter& emit, Slot mask, Slot then, Slot otherwise) {
  const Slot kept = emit.word(Op::word_and, then, mask);
  return emit.word(Op::word_or, kept, emit.word(Op::word_and, otherwise, emit.complement(mask)));
}

template <Op op>
void decode_logic(Decoder& d) {
  d.elementwise(d.take_type(), 2, [&](auto in) { return d.emit.word(op, in[0], in[1]); });
}

void decode_not(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) { return d.emit.complement(in[0]); });
}

void decode_is_zero(Decoder& d) {
  d.elementwise(d.take_type(), 1,
                [&](auto in) { return d.emit.resize(d.emit.word(Op::word_equal, in[0], 0), in[0].width); });
}

/// The function of `inputs` whose truth table is `table`, by Shannon expansion on the first.
Slot look_up(Emitter& emit, std::uint64_t table, std::span<const Slot> inputs) {
  const unsigned rows = 1U << inputs.size();
  if (table == 0 || table == low_mask(rows)) return emit.constant(32, table == 0 ? 0 : low_mask(32));
  const std::uint64_t if_set = table >> rows / 2;
  const std::uint64_t if_clear = table & low_mask(rows / 2);
  const Slot otherwise = look_up(emit, if_clear, inputs.subspan(1));
  if (if_set == if_clear) return otherwise;
  if ((if_set ^ if_clear) == low_mask(rows / 2)) return emit.word(Op::word_xor, inputs[0], otherwise);
  const Slot then = look_up(emit, if_set, inputs.subspan(1));
  if ((if_clear & ~if_set) == 0) return emit.word(Op::word_or, emit.word(Op::word_and, inputs[0], then), otherwise);
  return blend(emit, inputs[0], then, otherwise);
}

void decode_three_way_logic(Decoder& d) {
  const OperandType type = d.take_type();
  d.expect_operands(5);
  if (type.total_width() != 32) throw NotModelled{};
  const std::array inputs{d.source(1, type), d.source(2, type), d.source(3, type)};
  d.result(look_up(d.emit, d.immediate(4) & 0xffU, inputs));
}

template <bool left>
void decode_shift(Decoder& d) {
  const OperandType type = d.take_type();
  d.expect_operands(3);
  const Op op = left ? Op::shift_left : type.is_signed() ? Op::shift_right_signed : Op::shift_right_unsigned;
  const Slot x = d.source(1, type);
  d.result(shifted(d.emit, op, x, d.source(2, kWord)), type.is_signed());
}

/// A count of 0 to 32, as `.clamp` or `.wrap` makes it.
Slot limited(Decoder& d, Slot count) {
  d.take_any({Modifier::clamp, Modifier::wrap});
  return d.instruction.has(Modifier::clamp) ? extremum(d.emit, false, false, count, d.emit.constant(32, 32))
                                            : d.emit.word(Op::word_and, count, 31);
}

void decode_funnel_shift(Decoder& d) {
  const bool left = d.take_any({Modifier::l, Modifier::r}) == Modifier::l;
  d.take(bit_type(32));
  d.elementwise(kWord, 3, [&](auto in) {
    const Slot pair = d.emit.concat(in[1], in[0]);
    const Slot moved = shifted(d.emit, left ? Op::shift_left : Op::shift_right_unsigned, pair, limited(d, in[2]));
    return d.emit.extract(moved, left ? 32 : 0, 32);
  });
}

/// A mode of `prmt` is four sets of selectors, of which the low bits of the operand pick one.
std::optional<std::uint64_t> take_permute_mode(Decoder& d) {
  using enum Modifier;
  return d.take_from<std::uint64_t>({{f4e, 0x6543'5432'4321'3210U},
                                     {b4e, 0x0123'7012'6701'5670U},
                                     {rc8, 0x3333'2222'1111'0000U},
                                     {ecl, 0x3333'3222'3211'3210U},
                                     {ecr, 0x3210'2210'1110'0000U},
                                     {rc16, 0x3232'1010'3232'1010U}});
}

void decode_permute(Decoder& d) {
  const auto mode = take_permute_mode(d);
  d.take(bit_type(32));
  d.elementwise(kWord, 3, [&](auto in) {
    Emitter& emit = d.emit;
    const Slot pair = emit.concat(in[1], in[0]);
    Slot selectors = in[2];
    if (mode) {
      const Slot first = emit.resize(emit.concat(emit.extract(in[2], 0, 2), emit.constant(4, 0)), 64);
      selectors = emit.word(Op::shift_right_unsigned, emit.constant(64, *mode), first);
    }
    std::optional<Slot> result;
    for (unsigned i = 0; i < 4; ++i) {
      const Slot first_bit = emit.concat(emit.extract(selectors, 4 * i, 3), emit.constant(3, 0));
      Slot byte = emit.extract(emit.word(Op::shift_right_unsigned, pair, emit.resize(first_bit, 64)), 0, 8);
      const Slot spreads_sign = emit.extract(selectors, 4 * i + 3, 1);
      if (emit.constant_bits(spreads_sign) != 0U)
        byte = emit.select(spreads_sign, emit.word(Op::shift_right_signed, byte, 7), byte);
      result = result ? emit.concat(byte, *result) : byte;
    }
    return result.value_or(Slot{});
  });
}

/// The low `length` bits of `x`, extended.
Slot low_field(Emitter& emit, bool is_signed, Slot x, Slot length) {
  if (!is_signed) return emit.word(Op::word_and, x, ones(emit, x.width, length));
  const Slot width = emit.constant(32, x.width);
  const Slot spare = emit.word(Op::word_subtract, width, extremum(emit, false, false, length, width));
  return shifted(emit, Op::shift_right_signed, shifted(emit, Op::shift_left, x, spare), spare);
}

void decode_extract_field(Decoder& d) {
  const OperandType type = d.take_type();
  d.expect_operands(4);
  const Slot x = d.source(1, type);
  const Slot position = d.emit.word(Op::word_and, d.source(2, kWord), 0xff);
  const Slot length = d.emit.word(Op::word_and, d.source(3, kWord), 0xff);
  const Slot moved = shifted(d.emit, type.is_signed() ? Op::shift_right_signed : Op::shift_right_unsigned, x, position);
  d.result(low_field(d.emit, type.is_signed(), moved, length));
}

void decode_insert_field(Decoder& d) {
  const OperandType type = d.take_type();
  d.expect_operands(5);
  const Slot position = d.emit.word(Op::word_and, d.source(3, kWord), 0xff);
  const Slot length = d.emit.word(Op::word_and, d.source(4, kWord), 0xff);
  const Slot field = shifted(d.emit, Op::shift_left,
                             d.emit.word(Op::word_and, d.source(1, type), ones(d.emit, type.width, length)), position);
  const Slot mask = shifted(d.emit, Op::shift_left, ones(d.emit, type.width, length), position);
  // Adding a field to cleared bits, unlike `or`, lets both drift.
  d.result(d.emit.word(Op::word_add, field, d.emit.word(Op::word_and, d.source(2, type), d.emit.complement(mask))));
}

void decode_extend_field(Decoder& d) {
  const bool is_signed = d.take_type().is_signed();
  d.elementwise(kWord, 2, [&](auto in) { return low_field(d.emit, is_signed, in[0], limited(d, in[1])); });
}

void decode_mask(Decoder& d) {
  d.take(bit_type(32));
  d.elementwise(kWord, 2, [&](auto in) {
    const Slot field = ones(d.emit, 32, limited(d, in[1]));
    return shifted(d.emit, Op::shift_left, field, limited(d, in[0]));
  });
}

void decode_population(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) {
    Slot count = d.emit.constant(32, 0);
    for (unsigned bit = 0; bit < in[0].width; ++bit)
      count = d.emit.word(Op::word_add, count, d.emit.resize(d.emit.extract(in[0], bit, 1), 32));
    return count;
  });
}

/// The position of the highest one, counted from the top if `from_top`; `if_none` if there is none.
Slot highest_one(Emitter& emit, Slot x, bool from_top, std::uint64_t if_none) {
  Slot found = emit.constant(32, if_none);
  for (unsigned bit = 0; bit < x.width; ++bit) {
    found = emit.select(emit.extract(x, bit, 1), emit.constant(32, from_top ? x.width - 1 - bit : bit), found);
  }
  return found;
}

void decode_leading_zeros(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) { return highest_one(d.emit, in[0], true, in[0].width); });
}

void decode_find_bit(Decoder& d) {
  const bool from_top = d.take(Modifier::shiftamt);
  const OperandType type = d.take_type();
  d.elementwise(type, 1, [&](auto in) {
    const Slot x = type.is_signed()
                       ? d.emit.word(Op::word_xor, in[0], d.emit.word(Op::shift_right_signed, in[0], type.width - 1))
                       : in[0];
    return highest_one(d.emit, x, from_top, low_mask(32));
  });
}

void decode_reverse(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) {
    Slot reversed = d.emit.extract(in[0], 0, 1);
    for (unsigned bit = 1; bit < in[0].width; ++bit) reversed = d.emit.concat(reversed, d.emit.extract(in[0], bit, 1));
    return reversed;
  });
}

}  // namespace

Family bit_family() {
  return {"Logic, shifts and fields of bits",
          {{Opcode::and_, decode_logic<Op::word_and>},
           {Opcode::or_, decode_logic<Op::word_or>},
           {Opcode::xor_, decode_logic<Op::word_xor>},
           {Opcode::not_, decode_not},
           {Opcode::cnot, decode_is_zero},
           {Opcode::lop3, decode_three_way_logic},
           {Opcode::shl, decode_shift<true>},
           {Opcode::shr, decode_shift<false>},
           {Opcode::shf, decode_funnel_shift},
           {Opcode::prmt, decode_permute},
           {Opcode::bfe, decode_extract_field},
           {Opcode::bfi, decode_insert_field},
           {Opcode::szext, decode_extend_field},
           {Opcode::bmsk, decode_mask},
           {Opcode::popc, decode_population},
           {Opcode::clz, decode_leading_zeros},
           {Opcode::bfind, decode_find_bit},
           {Opcode::brev, decode_reverse}},
          {},
          Family::Types::others};
}

}  // namespace kerneq::exec
