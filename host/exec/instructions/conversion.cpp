// PTX ISA, "cvt".
#include <cmath>

#include "exec/instructions/float.h"
#include "exec/instructions/integer.h"
#include "exec/instructions/table.h"

namespace kerneq::exec {
namespace {

void convert_to_integer(Decoder& d, OperandType to, OperandType from) {
  const bool saturates = d.take(Modifier::sat);
  const auto rounding = from.is_float() ? d.take_integer_rounding() : std::nullopt;
  if (to.count > 1 || from.count > 1 || from.is_float() != rounding.has_value()) throw NotModelled{};
  const bool flushes = d.take(Modifier::ftz);
  d.expect_operands(2);
  Slot x = d.source(1, from);
  if (rounding) {
    if (flushes && (*rounding == Rounding::up || *rounding == Rounding::down))
      x = d.emit.stamped({.format = from.format, .flushes = true}, x);
    x = d.emit.real_to_integer(to.element(), from.format, d.emit.round_to_integer(from.format, *rounding, x));
  } else {
    x = saturates ? saturate(d.emit, x, from.is_signed(), to.element()) : d.emit.resize(x, to.width, from.is_signed());
  }
  d.result(x, to.is_signed());
}

/// `largest` is the largest finite value of the result's type.
void convert_to_float(Decoder& d, OperandType to, OperandType from, double largest, bool is_tf32 = false) {
  const auto to_integer = d.take_integer_rounding();
  const FloatMode mode = d.take_float_mode(to.format);
  const bool saturates = d.take(Modifier::sat);
  const bool relu = d.take(Modifier::relu);
  const double limit = d.take(Modifier::satfinite) ? largest : INFINITY;
  const bool has_fp8 = is_fp8(to.format) || (from.is_float() && is_fp8(from.format));
  if (from.count > 1 && !(has_fp8 && to.count == 2)) throw NotModelled{};
  if (is_fp8(to.format) && (!from.is_float() || !std::isfinite(limit) || saturates)) throw NotModelled{};
  d.expect_operands(to.count / from.count + 1);

  const bool widens = from.is_float() && (to.format == from.format || to.width > from.width);
  const term::Stamp stamp{is_tf32  ? term::Accuracy::tf32
                          : widens ? term::Accuracy::exact
                                   : term::Accuracy::rounded,
                          to.format, mode.rounding, mode.flushes};
  const auto convert = [&](Slot x) {
    if (mode.flushes && from.is_float() && from.format == Type::f32)
      x = d.emit.stamped({.format = from.format, .flushes = true}, x);
    const auto clamped = [&](Type format) {
      return relu || std::isfinite(limit) ? clamp(d.emit, format, x, relu ? 0 : -limit, limit) : x;
    };
    if (to_integer && from.is_float()) x = d.emit.round_to_integer(from.format, *to_integer, x);
    // An overflow in e4m3 is NaN, which no clamp would bring back.
    if (is_fp8(to.format)) return d.emit.stamped(stamp, d.emit.convert_real(mode, from.format, clamped(from.format)));
    x = from.is_float() ? d.emit.convert_real(mode, from.format, x) : d.emit.integer_to_real(mode, from.is_signed(), x);
    x = d.emit.stamped(stamp, clamped(to.format));
    return saturates ? clamp_to_unit(d.emit, to.format, x) : x;
  };
  const Slot first = d.source(1, from);
  if (from.count == to.count)
    return d.result(d.on_elements(from, {&first, 1}, [&](auto in) { return convert(in[0]); }));
  const Slot high = convert(first);
  d.result(d.emit.concat(high, convert(d.source(2, from))));
}

void decode_convert(Decoder& d) {
  if (converts_microscaling(d.instruction)) return decode_microscaling_conversion(d);
  if (d.take(ptx::kTf32)) {  // an f32 with a shorter significand
    d.take(Modifier::rna);
    return convert_to_float(d, float_type(Type::f32), d.take_type(), 0x1.ffcp127, true);
  }
  const OperandType to = d.take_type();
  const OperandType from = d.take_type();
  if (to == kPredicate || from == kPredicate) throw NotModelled{};
  if (!to.is_float()) return convert_to_integer(d, to, from);
  convert_to_float(d, to, from, static_cast<double>(highest(to.format)));
}

}  // namespace

Family conversion_family() {
  return {"Conversion", {{Opcode::cvt, decode_convert}}, "`.pack`, stochastic rounding, and `s2f6`."};
}

}  // namespace kerneq::exec
