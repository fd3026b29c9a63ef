#include "exec/machine/floats.h"

#include <array>
#include <cfenv>

#include "exec/instructions/float.h"
#include "exec/instructions/library.h"
#include "exec/machine/functions.h"
#include "exec/machine/memory.h"

namespace kerneq::exec {
namespace {

using term::Op;
/// An operation with fewer operands repeats its first.
using Sources = std::array<Slot, 3>;

Sources sources_of(std::span<const Slot> in) { return {in[0], in[in.size() > 1 ? 1 : 0], in[in.size() > 2 ? 2 : 0]}; }

/// Sets each strand to `each(cta, x, y, z)`, or to an undefined value if an operand is one.
template <class Each>
void compute_bits(Cta& cta, Strands strands, Slot out, const Sources& in, const Each& each) {
  const View x = cta.registers[in[0]];
  const View y = cta.registers[in[1]];
  const View z = cta.registers[in[2]];
  if (x.has_tag(strands, {}) && y.has_tag(strands, {}) && z.has_tag(strands, {})) {
    std::uint64_t* bits = cta.registers.open(out, strands, {});
    for (const Strand strand : strands) bits[strand] = each(cta, x.bits(strand), y.bits(strand), z.bits(strand));
    return;
  }
  cta.registers.fill(out, strands, [&](Strand strand) {
    const bool is_defined = x[strand].is_concrete() && y[strand].is_concrete() && z[strand].is_concrete();
    return is_defined ? Value{each(cta, x.bits(strand), y.bits(strand), z.bits(strand))}
                      : cta.memory.machine()->undefined(cta, out.width);
  });
}

template <class Each>
Slot emit_bits(Emitter& emit, unsigned width, std::span<const Slot> in, Each each) {
  return emit.compute(width, [sources = sources_of(in), each](Cta& cta, Strands strands, Slot out) {
    compute_bits(cta, strands, out, sources, each);
  });
}

/// How an instruction reads its float operands, or writes its result.
struct Port {
  FloatFormat format;
  bool flushes = false;
  Rounding rounding = Rounding::nearest;
  bool saturates = false;
  bool relu = false;

  [[nodiscard]] double read(std::uint64_t bits) const { return format.value(flushes ? format.flushed(bits) : bits); }
  [[nodiscard]] std::uint64_t write(double value) const {
    if (saturates) value = machine_min(machine_max(value, 0), 1);
    if (relu && value <= 0) value = 0;
    const std::uint64_t bits = format.bits(value, rounding);
    return flushes ? format.flushed(bits) : bits;
  }
};

/// Rounding twice in one direction is rounding once, so a directed operation is done on doubles in its own direction.
double compute_directed(const MachineFunction& function, Rounding rounding, double x, double y, double z) {
  std::fesetround(rounding == Rounding::down ? FE_DOWNWARD : rounding == Rounding::up ? FE_UPWARD : FE_TOWARDZERO);
  const double result = function.compute(x, y, z);
  std::fesetround(FE_TONEAREST);
  return result;
}

Slot emit_function(Emitter& emit, const MachineFunction& function, const Port& port, std::span<const Slot> in) {
  const std::size_t integer = function.arguments.find('i');
  const auto each = [&function, port, integer](Cta& cta, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
    const double x = integer == 0 ? static_cast<double>(sign_extend(a, 32)) : port.read(a);
    const double y = integer == 1 ? static_cast<double>(sign_extend(b, 32)) : port.read(b);
    const double z = port.read(c);
    const std::uint64_t bits =
        port.write(port.rounding == Rounding::nearest ? function.compute(x, y, z)
                                                      : compute_directed(function, port.rounding, x, y, z));
    if (function.rounds) cta.memory.machine()->note_result(cta, port.format, port.format.value(bits), {x, y, z});
    return bits;
  };
  return emit_bits(emit, bit_size(port.format.type()), in, each);
}

/// The inner loop of most kernels, on the host's own f32.
template <class Operation>
Slot emit_single(Emitter& emit, const Port& port, std::span<const Slot> in, Operation operation) {
  return emit.compute(32, [port, sources = sources_of(in), operation](Cta& cta, Strands strands, Slot out) {
    constexpr std::uint32_t kExponent = 0x7f800000;
    constexpr std::uint32_t kSign = 0x80000000;
    const auto held = [flushes = port.flushes](std::uint64_t bits) {
      return static_cast<std::uint32_t>(flushes && (bits & kExponent) == 0 ? bits & kSign : bits);
    };
    std::uint32_t largest = 0;
    compute_bits(cta, strands, out, sources, [&](Cta& /*cta*/, std::uint64_t a, std::uint64_t b, std::uint64_t c) {
      const auto x = std::bit_cast<float>(held(a));
      const auto y = std::bit_cast<float>(held(b));
      const auto z = std::bit_cast<float>(held(c));
      const float result = operation(x, y, z);
      const auto bits = std::bit_cast<std::uint32_t>(result);
      if ((bits & kExponent) == kExponent) {
        cta.memory.machine()->note_non_finite(cta, result, {x, y, z});
        return std::isnan(result) ? ~kSign : bits;
      }
      largest = std::max(largest, bits & ~kSign);
      return held(bits);
    });
    cta.memory.machine()->note_result(cta, port.format, std::bit_cast<float>(largest), {});
  });
}

Slot emit_arithmetic(Emitter& emit, Opcode opcode, const MachineFunction& function, const Port& port,
                     std::span<const Slot> in) {
  if (port.format.type() == Type::f32 && port.rounding == Rounding::nearest && !port.saturates && !port.relu) {
    if (opcode == Opcode::add) return emit_single(emit, port, in, [](float x, float y, float /*z*/) { return x + y; });
    if (opcode == Opcode::mul) return emit_single(emit, port, in, [](float x, float y, float /*z*/) { return x * y; });
    if (opcode == Opcode::fma)
      return emit_single(emit, port, in, [](float x, float y, float z) { return std::fma(x, y, z); });
  }
  return emit_function(emit, function, port, in);
}

Port take_port(Decoder& d, Type format) {
  const FloatMode mode = d.take_float_mode(format);
  return {FloatFormat(format), mode.flushes, mode.rounding, d.take(Modifier::sat), d.take(Modifier::relu)};
}

/// Returns false if the opcode is not that of a function.
bool decode_arithmetic(Decoder& d, Opcode opcode) {
  const MachineFunction* function = opcode != Opcode::unknown ? machine_function(ptx::name_of(opcode)) : nullptr;
  if (function == nullptr) return false;
  const OperandType type = d.take_type();
  if (opcode == Opcode::div && d.take(Modifier::approx)) function = machine_function("fast_div");
  const Port port = take_port(d, type.format);
  if (opcode == Opcode::fma && type.format != Type::f64 && port.rounding == Rounding::nearest)
    function = machine_function("narrow_fma");
  const auto widen = [&](Type from, Slot half) {
    return emit_bits(
        d.emit, type.width, {&half, 1},
        [narrow = FloatFormat(from), wide = port.format](Cta& /*cta*/, std::uint64_t x, std::uint64_t /*y*/,
                                                         std::uint64_t /*z*/) { return wide.bits(narrow.value(x)); });
  };
  on_mixed_floats(d, type, function->arguments.size(), widen,
                  [&](std::span<const Slot> in) { return emit_arithmetic(d.emit, opcode, *function, port, in); });
  return true;
}

void decode_machine_extremum(Decoder& d) {
  const auto choose = d.instruction.opcode == Opcode::max ? machine_max : machine_min;
  const bool keeps_nan = d.take(Modifier::NaN);
  const bool xors_signs = d.take(Modifier::xorsign);
  const bool of_magnitudes = d.take(Modifier::abs);
  const OperandType type = d.take_type();
  const auto each = [=, port = take_port(d, type.format)](Cta& /*cta*/, std::uint64_t a, std::uint64_t b,
                                                          std::uint64_t c) {
    const std::uint64_t sign = port.format.sign();
    const auto operand = [&](std::uint64_t bits) { return port.read(of_magnitudes ? bits & ~sign : bits); };
    const double x = operand(a);
    const double y = operand(b);
    const double z = operand(c);
    if (keeps_nan && (std::isnan(x) || std::isnan(y) || std::isnan(z))) return sign - 1;
    const double chosen = choose(choose(x, y), z);
    return port.write(xors_signs && ((a ^ b) & sign) != 0 ? -chosen : chosen);
  };
  d.elementwise(type, d.operand_count() == 4 ? 3 : 2,
                [&](std::span<const Slot> in) { return emit_bits(d.emit, type.width, in, each); });
}

Slot with_sign_of(Emitter& emit, Slot magnitude, Slot sign) {
  const std::uint64_t rest = low_mask(sign.width - 1);
  return emit.word(Op::word_or, emit.word(Op::word_and, magnitude, rest), emit.word(Op::word_and, sign, ~rest));
}

Slot compare_on_machine(Emitter& emit, Outcomes outcomes, FloatMode mode, Slot left, Slot right) {
  const Port port{FloatFormat(mode.format), mode.flushes};
  const auto holds = [port, outcomes](Cta& /*cta*/, std::uint64_t a, std::uint64_t b, std::uint64_t /*c*/) {
    const double x = port.read(a);
    const double y = port.read(b);
    const Outcomes outcome = x < y ? ptx::kLess : x == y ? ptx::kEqual : x > y ? ptx::kGreater : ptx::kUnordered;
    return std::uint64_t{(outcomes & outcome) != 0};
  };
  return emit_bits(emit, 1, std::array{left, right}, holds);
}

void decode_to_tf32(Decoder& d) {
  constexpr std::uint64_t kUnit = 0x2000;
  const bool ties_away = d.take(Modifier::rna);
  const bool keeps_finite = d.take(Modifier::satfinite);
  const OperandType from = d.take_type();
  const auto each = [=, port = take_port(d, Type::f32)](Cta& /*cta*/, std::uint64_t x, std::uint64_t /*y*/,
                                                        std::uint64_t /*z*/) {
    const std::uint64_t bits = port.write(port.read(x));
    if (std::isnan(port.read(bits))) return bits;
    const std::uint64_t half = ties_away || (bits & kUnit) != 0 ? kUnit / 2 : kUnit / 2 - 1;
    const std::uint64_t kept = (port.rounding == Rounding::nearest ? bits + half : bits) & ~(kUnit - 1);
    return keeps_finite && std::isinf(port.read(kept)) ? kept - kUnit : kept;
  };
  d.elementwise(from, 1, [&](std::span<const Slot> in) { return emit_bits(d.emit, 32, in, each); });
}

void decode_to_integer(Decoder& d, OperandType to, OperandType from) {
  d.take(Modifier::sat);
  const auto rounding = d.take_integer_rounding();
  if (!rounding || to.count > 1 || from.count > 1) throw NotModelled{};
  const Port port{FloatFormat(from.format), d.take(Modifier::ftz) && from.format == Type::f32};
  // NaN gives 0, but the top bit alone if either type has 64 bits.
  const std::uint64_t for_nan = from.width == 64 || to.width == 64 ? std::uint64_t{1} << (to.width - 1) : 0;
  const auto each = [=, type = to.element(), mode = *rounding](Cta& /*cta*/, std::uint64_t x, std::uint64_t /*y*/,
                                                               std::uint64_t /*z*/) {
    const double value = port.read(x);
    return std::isnan(value) ? for_nan : encode(type, value, mode);
  };
  d.result(emit_bits(d.emit, to.width, std::array{d.source(1, from)}, each), to.is_signed());
}

void decode_machine_conversion(Decoder& d) {
  if (d.take(ptx::kTf32)) return decode_to_tf32(d);
  const OperandType to = d.take_type();
  const OperandType from = d.take_type();
  if (!to.is_float()) return decode_to_integer(d, to, from);
  const auto to_integer = d.take_integer_rounding();
  Port result = take_port(d, to.format);
  // In a conversion only f32 is flushed.
  const Port source{FloatFormat(from.format), result.flushes && from.format == Type::f32};
  result.flushes &= to.format == Type::f32;
  const double limit = d.take(Modifier::satfinite) ? static_cast<double>(highest(to.format)) : INFINITY;
  const bool rounds = !from.is_float() || (from.format != to.format && to.width <= from.width);
  const auto each = [=, type = from.element()](Cta& cta, std::uint64_t x, std::uint64_t /*y*/, std::uint64_t /*z*/) {
    // An integer may not fit a double, so it is rounded from its exact value.
    double value = is_float(type) ? source.read(x)
                                  : result.format.value(encode(result.format.type(), decode(type, x), result.rounding));
    if (to_integer) value = static_cast<double>(round_to_integer(value, *to_integer));
    const std::uint64_t bits = result.write(std::fabs(value) > limit ? std::copysign(limit, value) : value);
    if (rounds)
      cta.memory.machine()->note_result(cta, result.format, result.format.value(bits), {is_float(type) ? value : 0});
    return bits;
  };
  const auto convert = [&](std::span<const Slot> in) { return emit_bits(d.emit, to.width, in, each); };
  if (from.count > to.count) throw NotModelled{};
  if (from.count == to.count) return d.elementwise(from, 1, convert);
  const Slot high = convert(std::array{d.source(1, from)});
  d.result(d.emit.concat(high, convert(std::array{d.source(2, from)})));
}

bool decode_machine_call(Decoder& d) {
  const auto [function, format] = machine_call(d.operand(1).name);
  const auto in = function != nullptr ? call_sources(d, function->arguments, format) : std::nullopt;
  if (!in) return false;
  d.take(Modifier::uni);
  d.result(d.operand(0).elements[0], function == machine_function("copysign")
                                         ? with_sign_of(d.emit, in->front(), in->back())
                                         : emit_function(d.emit, *function, {FloatFormat(format)}, *in));
  return true;
}

}  // namespace

bool decode_for_machine(Decoder& d) {
  const Opcode opcode = d.instruction.opcode;
  if (opcode == Opcode::call) return decode_machine_call(d);
  if (!d.has_float_type() || converts_microscaling(d.instruction)) return false;
  if (opcode == Opcode::cvt) {
    decode_machine_conversion(d);
  } else if (d.instruction.is_any({Opcode::setp, Opcode::set, Opcode::slct})) {
    decode_comparison(d, compare_on_machine);
  } else if (opcode == Opcode::min || opcode == Opcode::max) {
    decode_machine_extremum(d);
  } else if (opcode == Opcode::copysign) {
    d.elementwise(d.take_type(), 2, [&](std::span<const Slot> in) { return with_sign_of(d.emit, in[1], in[0]); });
  } else {
    return decode_arithmetic(d, opcode == Opcode::mad ? Opcode::fma : opcode);
  }
  return true;
}

}  // namespace kerneq::exec
