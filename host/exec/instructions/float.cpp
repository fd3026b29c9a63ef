// PTX ISA, "Floating-Point Instructions", and those of half and of mixed precision.
#include "exec/instructions/float.h"

#include <cmath>

#include "exec/instructions/accuracy.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {

using term::Op;

Slot is_nan(Emitter& emit, Type format, Slot x) { return emit.complement(emit.compare_reals(Op::equal, format, x, x)); }

Slot clamp_to_unit(Emitter& emit, Type format, Slot x) {
  return emit.real(Op::min, {format}, emit.real(Op::max, {format}, x, emit.literal(format, 0)),
                   emit.literal(format, 1));
}

Slot clamp(Emitter& emit, Type format, Slot x, double low, double high) {
  Slot within = x;
  if (std::isfinite(low)) within = emit.real(Op::max, {format}, within, emit.literal(format, low));
  if (std::isfinite(high)) within = emit.real(Op::min, {format}, within, emit.literal(format, high));
  return emit.select_real(format, is_nan(emit, format, x), x, within);
}

Slot copy_sign(Emitter& emit, Type format, Slot magnitude, Slot sign) {
  const Slot is_negative = emit.extract(sign, sign.width - 1, 1);
  const Slot positive = emit.real(Op::abs, {format}, magnitude);
  return emit.select_real(format, is_negative, emit.real(Op::negate, {format}, positive), positive);
}

void on_mixed_floats(Decoder& d, OperandType type, std::size_t count, const std::function<Slot(Type from, Slot)>& widen,
                     const std::function<Slot(std::span<const Slot>)>& each) {
  if (d.instruction.types.size() == 1) return d.elementwise(type, count, each);
  const OperandType half = d.take_type();
  if (!d.instruction.is_any({Opcode::add, Opcode::sub, Opcode::fma}) || type != float_type(Type::f32) ||
      (half != float_type(Type::f16) && half != float_type(Type::bf16)))
    throw NotModelled{};
  d.expect_operands(count + 1);
  std::vector<Slot> sources;
  for (std::size_t position = 1; position < count; ++position)
    sources.push_back(widen(half.format, d.source(position, half)));
  sources.push_back(d.source(count, type));
  d.result(each(sources));
}

namespace {

/// Decodes an instruction of `count` float sources.
void arithmetic(Decoder& d, std::size_t count, const std::function<Slot(FloatMode, std::span<const Slot>)>& each) {
  const OperandType type = d.take_type();
  const FloatMode mode = d.take_float_mode(type.format);
  const bool saturates = d.take(Modifier::sat);
  const bool relu = d.take(Modifier::relu);
  const auto widen = [&](Type from, Slot x) { return d.emit.convert_real({type.format}, from, x); };
  on_mixed_floats(d, type, count, widen, [&](std::span<const Slot> in) {
    std::vector<Slot> operands(in.begin(), in.end());
    if (mode.flushes) {
      for (Slot& operand : operands) operand = d.emit.stamped({.format = type.format, .flushes = true}, operand);
    }
    const Slot value = d.emit.stamped(stamp_of_instruction(d.instruction.opcode, mode), each(mode, operands));
    if (relu) return clamp(d.emit, type.format, value, 0, INFINITY);
    return saturates ? clamp_to_unit(d.emit, type.format, value) : value;
  });
}

template <Op op>
void decode_unary(Decoder& d) {
  arithmetic(d, 1, [&](FloatMode mode, auto in) { return d.emit.real(op, mode, in[0]); });
}

template <Op op>
void decode_binary(Decoder& d) {
  arithmetic(d, 2, [&](FloatMode mode, auto in) { return d.emit.real(op, mode, in[0], in[1]); });
}

void decode_multiply_add(Decoder& d) {
  arithmetic(d, 3, [&](FloatMode mode, auto in) { return d.emit.multiply_add(mode, in[0], in[1], in[2]); });
}

template <bool of_root>
void decode_reciprocal(Decoder& d) {
  arithmetic(d, 1, [&](FloatMode mode, auto in) {
    return d.emit.real(Op::divide, mode, d.emit.literal(mode.format, 1),
                       of_root ? d.emit.real(Op::sqrt, mode, in[0]) : in[0]);
  });
}

template <Op op>
void decode_extremum(Decoder& d) {
  const bool keeps_nan = d.take(Modifier::NaN);
  const bool xors_signs = d.take(Modifier::xorsign);
  const bool of_magnitudes = d.take(Modifier::abs);
  arithmetic(d, d.operand_count() == 4 ? 3 : 2, [&](FloatMode mode, std::span<const Slot> in) {
    Emitter& emit = d.emit;
    const auto operand = [&](Slot x) { return of_magnitudes ? emit.real(Op::abs, mode, x) : x; };
    Slot value = operand(in[0]);
    for (const Slot next : in.subspan(1)) value = emit.real(op, mode, value, operand(next));
    if (xors_signs) {
      const auto sign = [&](Slot x) { return emit.extract(x, x.width - 1, 1); };
      const Slot is_negative = emit.word(Op::word_xor, sign(in[0]), sign(in[1]));
      value = emit.select_real(mode.format, is_negative, emit.real(Op::negate, mode, value), value);
    }
    for (const Slot x : keeps_nan ? in : in.first(0))
      value = emit.select_real(mode.format, is_nan(emit, mode.format, x), x, value);
    return value;
  });
}

void decode_copy_sign(Decoder& d) {
  arithmetic(d, 2, [&](FloatMode mode, auto in) { return copy_sign(d.emit, mode.format, in[1], in[0]); });
}

void decode_test(Decoder& d) {
  const Modifier test = d.require_any({Modifier::finite, Modifier::infinite, Modifier::number, Modifier::notanumber});
  const OperandType type = d.take_type();
  d.elementwise(type, 1, [&](auto in) {
    Emitter& emit = d.emit;
    if (test == Modifier::number) return emit.compare_reals(Op::equal, type.format, in[0], in[0]);
    if (test == Modifier::notanumber) return is_nan(emit, type.format, in[0]);
    return emit.compare_reals(test == Modifier::finite ? Op::less : Op::equal, type.format,
                              emit.real(Op::abs, {type.format}, in[0]), emit.literal(type.format, INFINITY));
  });
}

}  // namespace

Family float_family() {
  return {"Float arithmetic",
          {{Opcode::add, decode_binary<Op::add>},      {Opcode::sub, decode_binary<Op::subtract>},
           {Opcode::mul, decode_binary<Op::multiply>}, {Opcode::div, decode_binary<Op::divide>},
           {Opcode::fma, decode_multiply_add},         {Opcode::mad, decode_multiply_add},
           {Opcode::neg, decode_unary<Op::negate>},    {Opcode::abs, decode_unary<Op::abs>},
           {Opcode::min, decode_extremum<Op::min>},    {Opcode::max, decode_extremum<Op::max>},
           {Opcode::rcp, decode_reciprocal<false>},    {Opcode::rsqrt, decode_reciprocal<true>},
           {Opcode::sqrt, decode_unary<Op::sqrt>},     {Opcode::ex2, decode_unary<Op::exp2>},
           {Opcode::lg2, decode_unary<Op::log2>},      {Opcode::sin, decode_unary<Op::sin>},
           {Opcode::cos, decode_unary<Op::cos>},       {Opcode::tanh, decode_unary<Op::tanh>},
           {Opcode::copysign, decode_copy_sign},       {Opcode::testp, decode_test}},
          {},
          Family::Types::floats};
}

}  // namespace kerneq::exec
