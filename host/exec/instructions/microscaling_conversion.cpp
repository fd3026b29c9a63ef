// PTX ISA, "cvt": to and from the floats of 4 and 6 bits, and ue8m0.
//
// Unlike the other conversions between floats, one to these formats is never the identity. Its result is a word, so its
// rounding counts, as does every rounding on the way to it.
#include <cmath>

#include "exec/cta/cta.h"
#include "exec/instructions/float.h"
#include "exec/instructions/scaled.h"

namespace kerneq::exec {
namespace {

using term::Op;

Slot decode_microscaled(Emitter& emit, Type to, Type from, Slot bits) {
  return emit.compute(bit_size(to), [=](Cta& cta, Strands strands, Slot out) {
    const View source = cta.registers[bits];
    cta.registers.fill(out, strands, [&](Strand strand) {
      if (const auto known = cta.values.known_bits(source[strand])) return Value{encode(to, decode(from, *known))};
      return cta.values.of_result(microscaled_value(cta.values, source[strand], from), to);
    });
  });
}

/// To nearest, with saturation; NaN gives the greatest value. Within each binade the code of a magnitude is linear, and
/// it grows more slowly in each than in the one before, so it is the least of those lines: for e2m1,
/// min(rint(2 x), rint(x) + 2, rint(x / 2) + 4).
Slot encode_sub_byte(Emitter& emit, Type to, Type from, Slot x, bool relu) {
  const FloatMode f32;
  const auto number = [&](Number value) { return emit.literal(Type::f32, static_cast<double>(value)); };
  const Slot is_negative =
      emit.word(Op::word_and, emit.extract(x, x.width - 1, 1), emit.complement(is_nan(emit, from, x)));
  const Slot size =
      emit.real(Op::min, f32, emit.real(Op::abs, f32, emit.convert_real(f32, from, x)), number(highest(to)));
  const unsigned bits = encoded_bits(to) - 1;
  const unsigned per_binade = 1U << (precision(to) - 1);
  Slot code;
  for (unsigned below = 0; below + per_binade < 1U << bits; below += per_binade) {
    const Number ulp = decode(to, below + per_binade) / per_binade;
    const Slot units =
        emit.round_to_integer(Type::f32, Rounding::nearest, emit.real(Op::multiply, f32, size, number(1 / ulp)));
    code = below == 0 ? units : emit.real(Op::min, f32, code, emit.real(Op::add, f32, units, number(below)));
  }
  const Slot magnitude = emit.extract(emit.real_to_integer(Type::u8, Type::f32, code), 0, bits);
  if (relu) return emit.resize(emit.select(is_negative, emit.constant(bits, 0), magnitude), bits + 1);
  return emit.concat(is_negative, magnitude);
}

/// The exponent of an f32 or a bf16, whose sign plays no part.
Slot encode_exponent(Emitter& emit, Type from, Slot x, bool rounds_up, bool saturates) {
  const unsigned fraction = precision(from) - 1;
  const Slot size = emit.resize(emit.extract(x, 0, x.width - 1), 32);
  const auto exceeds = [&](std::uint64_t bits) { return emit.word(Op::less_unsigned, emit.constant(32, bits), size); };
  const std::uint64_t added = rounds_up ? low_mask(fraction) : 0;
  Slot code = emit.extract(emit.word(Op::word_add, size, added), fraction, 8);
  // The code 0 stands for 2^-127, which is a subnormal float.
  if (rounds_up) code = emit.select(exceeds(1U << (fraction - 1)), code, emit.constant(8, 0));
  if (saturates) code = emit.select(exceeds(254U << fraction), emit.constant(8, 254), code);
  return emit.select(exceeds(255U << fraction), emit.constant(8, 255), code);
}

}  // namespace

bool converts_microscaling(const ptx::Instruction& instruction) {
  return instruction.opcode == Opcode::cvt &&
         std::ranges::any_of(instruction.types, [](OperandType type) { return is_microscaling(type.format); });
}

void decode_microscaling_conversion(Decoder& d) {
  Emitter& emit = d.emit;
  const OperandType to = d.take_any_type();
  const OperandType from = d.take_any_type();
  const bool encodes = is_microscaling(to.format);
  const Type narrow = encodes ? to.format : from.format;
  const OperandType wide = encodes ? from : to;
  const bool suits = narrow == kUe8m0 ? wide.format == Type::bf16 : wide.width == 16;
  if (to.count != 2 || narrow == kUe4m3 || !wide.is_float() ||
      (from.count == 2 ? !suits : wide != float_type(Type::f32)))
    throw NotModelled{};
  const bool relu = is_sub_byte(narrow) && d.take(Modifier::relu);
  const bool saturates = encodes && d.take(Modifier::satfinite);
  const Modifier rounding =
      encodes && narrow == kUe8m0 ? d.require_any({Modifier::rz, Modifier::rp}) : d.require_any({Modifier::rn});
  if (encodes && is_sub_byte(narrow) && !saturates) throw NotModelled{};
  const auto convert = [&](std::span<const Slot> in) {
    if (!encodes) {
      const Slot value = decode_microscaled(emit, to.format, narrow, emit.extract(in[0], 0, encoded_bits(narrow)));
      return relu ? emit.real(Op::max, {to.format}, value, emit.literal(to.format, 0)) : value;
    }
    if (narrow == kUe8m0) return encode_exponent(emit, from.format, in[0], rounding == Modifier::rp, saturates);
    return emit.resize(encode_sub_byte(emit, narrow, from.format, in[0], relu), to.width);
  };
  if (from.count == 2) return d.elementwise(from, 1, convert);
  d.expect_operands(3);
  const Slot high = convert(std::array{d.source(1, from)});
  d.result(emit.concat(high, convert(std::array{d.source(2, from)})));
}

}  // namespace kerneq::exec
