// PTX ISA, "Integer Arithmetic Instructions" and "Extended-Precision Integer Arithmetic Instructions".
#include "exec/instructions/integer.h"

#include "exec/instructions/table.h"

namespace kerneq::exec {

using term::Op;

Slot is_less(Emitter& emit, bool is_signed, Slot x, Slot y) {
  return emit.word(is_signed ? Op::less_signed : Op::less_unsigned, x, y);
}

Slot extremum(Emitter& emit, bool is_max, bool is_signed, Slot x, Slot y) {
  return emit.select(is_less(emit, is_signed, x, y), is_max ? y : x, is_max ? x : y);
}

Slot saturate(Emitter& emit, Slot x, bool is_signed, Type to) {
  const Type from = ptx::integer_type(is_signed, x.width).element();
  if (lowest(to) > lowest(from))
    x = extremum(emit, true, is_signed, x, emit.constant(x.width, encode(from, lowest(to))));
  if (highest(to) < highest(from))
    x = extremum(emit, false, is_signed, x, emit.constant(x.width, encode(from, highest(to))));
  return emit.resize(x, bit_size(to), is_signed);
}

namespace {

Slot wide(Emitter& emit, Op op, bool is_signed, Slot x, Slot y) {
  if (x.width == 64) throw NotModelled{};
  const Slot left = emit.resize(x, 2 * x.width, is_signed);
  return emit.word(op, left, emit.resize(y, 2 * x.width, is_signed));
}

Slot upper_half(Emitter& emit, Slot x) {
  return emit.resize(emit.word(Op::shift_right_unsigned, x, x.width / 2), x.width / 2);
}

/// Schoolbook multiplication in halves, with the usual correction for signs.
Slot high_product_64(Emitter& emit, bool is_signed, Slot x, Slot y) {
  const auto low = [&](Slot word) { return emit.word(Op::word_and, word, low_mask(32)); };
  const auto high = [&](Slot word) { return emit.word(Op::shift_right_unsigned, word, 32); };
  const auto times_plus = [&](Slot a, Slot b, Slot c) {
    return emit.word(Op::word_add, emit.word(Op::word_multiply, a, b), c);
  };
  const Slot middle = times_plus(high(x), low(y), high(emit.word(Op::word_multiply, low(x), low(y))));
  const Slot carried = high(times_plus(low(x), high(y), low(middle)));
  Slot product = emit.word(Op::word_add, times_plus(high(x), high(y), high(middle)), carried);
  for (const auto& [sign, other] : {std::pair{x, y}, {y, x}}) {
    if (is_signed)
      product = emit.word(Op::word_subtract, product,
                          emit.word(Op::word_and, emit.word(Op::shift_right_signed, sign, 63), other));
  }
  return product;
}

/// The product of operands 1 and 2, as `.lo`, `.hi` or `.wide` asks.
Slot product(Decoder& d, OperandType type) {
  const Modifier part = d.require_any({Modifier::lo, Modifier::hi, Modifier::wide});
  if (type.count > 1) throw NotModelled{};
  const Slot x = d.source(1, type);
  const Slot y = d.source(2, type);
  if (d.instruction.is_any({Opcode::mul24, Opcode::mad24})) {
    const auto narrowed = [&](Slot whole) { return d.emit.resize(d.emit.extract(whole, 0, 24), 64, type.is_signed()); };
    return d.emit.extract(d.emit.word(Op::word_multiply, narrowed(x), narrowed(y)), part == Modifier::hi ? 16 : 0, 32);
  }
  if (part == Modifier::lo) return d.emit.word(Op::word_multiply, x, y);
  if (part == Modifier::hi && type.width == 64) return high_product_64(d.emit, type.is_signed(), x, y);
  const Slot whole = wide(d.emit, Op::word_multiply, type.is_signed(), x, y);
  return part == Modifier::wide ? whole : upper_half(d.emit, whole);
}

/// x + y or x - y, with `.sat`, and with the carry flag in and out.
Slot add_or_subtract(Decoder& d, Op op, bool carries_in, Slot x, Slot y) {
  Emitter& emit = d.emit;
  if (x.width == 32 && !carries_in && d.take(Modifier::sat))
    return saturate(emit, wide(emit, op, true, x, y), true, Type::i32);
  const auto overflows = [&](Slot before, Slot operand, Slot after) {
    return op == Op::word_add ? is_less(emit, false, after, before) : is_less(emit, false, before, operand);
  };
  const Slot partial = emit.word(op, x, y);
  const Slot carry_in = carries_in ? emit.resize(emit.carry(), x.width) : Slot{};
  const Slot total = carries_in ? emit.word(op, partial, carry_in) : partial;
  if (d.take(Modifier::cc)) {
    const Slot first = overflows(x, y, partial);
    emit.copy(emit.carry(), carries_in ? emit.word(Op::word_or, first, overflows(partial, carry_in, total)) : first);
  }
  return total;
}

template <Op op, bool carries_in>
void decode_add(Decoder& d) {
  d.elementwise(d.take_type(), 2, [&](auto in) { return add_or_subtract(d, op, carries_in, in[0], in[1]); });
}

void decode_multiply(Decoder& d) {
  const OperandType type = d.take_type();
  const Slot value = product(d, type);
  d.expect_operands(3);
  d.result(value, type.is_signed());
}

template <bool carries_in>
void decode_multiply_add(Decoder& d) {
  const OperandType type = d.take_type();
  const Slot first = product(d, type);
  d.result(add_or_subtract(d, Op::word_add, carries_in, first, d.source(3, {type.kind, first.width})),
           type.is_signed());
  d.expect_operands(4);
}

template <Op unsigned_op, Op signed_op>
void decode_divide(Decoder& d) {
  const OperandType type = d.take_type();
  d.elementwise(type, 2, [&](auto in) {
    const Slot by_zero = d.emit.word(Op::word_equal, in[1], 0);
    return d.emit.undefined_if(by_zero, d.emit.word(type.is_signed() ? signed_op : unsigned_op, in[0], in[1]),
                               "an integer division by zero, whose result PTX leaves to the machine");
  });
}

template <bool is_max>
void decode_extremum(Decoder& d) {
  const OperandType type = d.take_type();
  const bool relu = d.take(Modifier::relu);
  d.elementwise(type, 2, [&](auto in) {
    const Slot value = extremum(d.emit, is_max, type.is_signed(), in[0], in[1]);
    return relu ? extremum(d.emit, true, true, value, d.emit.constant(type.width, 0)) : value;
  });
}

Slot negated(Emitter& emit, Slot x) { return emit.word(Op::word_subtract, emit.constant(x.width, 0), x); }

void decode_negate(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) { return negated(d.emit, in[0]); });
}

void decode_abs(Decoder& d) {
  d.elementwise(d.take_type(), 1, [&](auto in) {
    const Slot is_negative = d.emit.word(Op::less_signed, in[0], 0);
    return d.emit.select(is_negative, negated(d.emit, in[0]), in[0]);
  });
}

void decode_sum_of_differences(Decoder& d) {
  const OperandType type = d.take_type();
  d.elementwise(type, 3, [&](auto in) {
    const Slot larger = extremum(d.emit, true, type.is_signed(), in[0], in[1]);
    const Slot distance =
        d.emit.word(Op::word_subtract, larger, extremum(d.emit, false, type.is_signed(), in[0], in[1]));
    return d.emit.word(Op::word_add, in[2], distance);
  });
}

template <unsigned ways>
void decode_dot_product(Decoder& d) {
  const bool left_signed = d.take_type().is_signed();
  const bool right_signed = d.take_type().is_signed();
  const unsigned first_byte = ways == 2 && d.take_any({Modifier::lo, Modifier::hi}) == Modifier::hi ? 2 : 0;
  d.elementwise(kWord, 3, [&](auto in) {
    Slot sum = in[2];
    for (unsigned i = 0; i < ways; ++i) {
      const Slot x = d.emit.resize(d.emit.extract(in[0], i * 32 / ways, 32 / ways), 32, left_signed);
      const Slot y = d.emit.resize(d.emit.extract(in[1], 8 * (first_byte + i), 8), 32, right_signed);
      sum = d.emit.word(Op::word_add, sum, d.emit.word(Op::word_multiply, x, y));
    }
    return sum;
  });
}

}  // namespace

Family integer_family() {
  return {"Integer arithmetic",
          {{Opcode::add, decode_add<Op::word_add, false>},
           {Opcode::addc, decode_add<Op::word_add, true>},
           {Opcode::sub, decode_add<Op::word_subtract, false>},
           {Opcode::subc, decode_add<Op::word_subtract, true>},
           {Opcode::mul, decode_multiply},
           {Opcode::mul24, decode_multiply},
           {Opcode::mad, decode_multiply_add<false>},
           {Opcode::mad24, decode_multiply_add<false>},
           {Opcode::madc, decode_multiply_add<true>},
           {Opcode::div, decode_divide<Op::divide_unsigned, Op::divide_signed>},
           {Opcode::rem, decode_divide<Op::remainder_unsigned, Op::remainder_signed>},
           {Opcode::min, decode_extremum<false>},
           {Opcode::max, decode_extremum<true>},
           {Opcode::neg, decode_negate},
           {Opcode::abs, decode_abs},
           {Opcode::sad, decode_sum_of_differences},
           {Opcode::dp2a, decode_dot_product<2>},
           {Opcode::dp4a, decode_dot_product<4>}},
          "Packed pairs in `mul` and `mad`.",
          Family::Types::others};
}

}  // namespace kerneq::exec
