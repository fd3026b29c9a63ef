#include "exec/instructions/float_extrema.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "term/shallow.h"

namespace kerneq::exec {
namespace {

using term::Op;

bool is_known(Cta& cta, Strand strand, term::TermId condition, bool holds) {
  const Path path = cta.paths.where(cta.values.marks().clean(condition));
  return cta.paths.both(cta.states[strand].path, holds ? cta.paths.negation(path) : path) == Path::never;
}

term::TermId sign_of(Cta& cta, const Value& value, Type format) {
  return cta.values.truth(cta.values.word_operation(Op::less_signed, value, {}, bit_size(format)));
}

/// Whether the strand's path shows that the float is negative, or else that it is not.
bool has_sign(Cta& cta, Strand strand, const Value& value, Type format, bool negative) {
  if (const auto bits = cta.values.known_bits(value)) return (*bits >> (bit_size(format) - 1) != 0) == negative;
  term::Store& store = cta.store();
  const term::TermId real = cta.values.real(value, format);
  const auto shows = std::bind_front(is_known, std::ref(cta), strand);
  return shows(sign_of(cta, value, format), negative) || shows(store.make(Op::less, real, term::kZero), negative) ||
         // NaN fails `>= 0`, and its sign bit is clear.
         (shows(store.make(Op::less_equal, term::kZero, real), !negative) &&
          !(negative && term::may_be_undefined(store, real))) ||
         (!negative && shows(store.make(Op::less, term::kZero, real), true));
}

/// A constant is a float only by the tensor that it goes to.
bool is_a_float(const Cta& cta, const Value& value, AllocationId target, Type format) {
  if (value.is_float()) return value.tag.format == format;
  return value.is_concrete() && target != kAnyAllocation && target != AllocationId{} &&
         cta.memory.element_type(target) == format;
}

/// The operand of a signed atomic that a comparison has let through, for which -0 is the least of all values.
Value with_minus_zero(Cta& cta, Strand strand, const Value& value, const Update& update) {
  const term::TermId sign = sign_of(cta, value, update.type);
  if (is_known(cta, strand, sign, false)) return value;
  const unsigned width = bit_size(update.type);
  if (update.op == Update::Op::max) return cta.values.select(sign, {encode(update.type, -INFINITY)}, value, width);
  // It replaces any negative number, and any later one replaces it.
  cta.fail(
      cta.paths.both(cta.states[strand].path, cta.paths.where(cta.values.marks().clean(sign))),
      cta.fault(FaultCategory::unmodelled, strand, AccessKind::atomic,
                "a signed atomic minimum of -0, whose result depends on the order; choose the atomic by the sign bit"));
  return value;
}

}  // namespace

bool has_mirror(const ptx::Kernel& kernel, const Update& update) {
  if (!update.is_extremum() || is_float(update.type)) return false;
  const OperandType type = ptx::integer_type(!is_signed_integer(update.type), bit_size(update.type));
  return std::ranges::any_of(kernel.code, [&](const ptx::Instruction& other) {
    return other.is_any({Opcode::atom, Opcode::red}) && other.type() == type &&
           other.has(update.op == Update::Op::max ? Modifier::min : Modifier::max);
  });
}

void store_by_sign(Cta& cta, Strands strands, const Address& address, Slot operand, const Update& update, Slot spare) {
  // On the machine they are what they say.
  if (cta.memory.machine() != nullptr) return store(cta, strands, address, std::span(&operand, 1), update);
  const bool serves_negatives = !is_signed_integer(update.type);
  const Update of_floats{.op = (update.op == Update::Op::max) != serves_negatives ? Update::Op::max : Update::Op::min,
                         .type = operand.width == 64 ? Type::f64 : Type::f32,
                         .within_cta = update.within_cta,
                         .on_bits = true};
  for (const Strand& strand : strands) {
    const Value value = cta.registers[operand][strand];
    const bool fits = is_a_float(cta, value, cta.registers[address.base][strand].tag.allocation, of_floats.type) &&
                      has_sign(cta, strand, value, of_floats.type, serves_negatives);
    cta.registers.set(spare, strand,
                      fits && !serves_negatives ? with_minus_zero(cta, strand, value, of_floats) : value);
    store(cta, Strands(&strand, 1), address, std::span(&spare, 1), fits ? of_floats : update);
  }
}

}  // namespace kerneq::exec
