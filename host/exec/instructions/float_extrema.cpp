#include "exec/instructions/float_extrema.h"

#include <fmt/core.h>

#include <algorithm>

#include "ptx/instruction.h"

namespace kerneq::exec {
namespace {

using term::Op;

/// Whether the lane's path shows that the float is negative, or else that it is not.
bool has_sign(Cta& cta, Lane lane, const Value& value, Type format, bool negative) {
  if (const auto bits = cta.values.known_bits(value)) return (*bits >> (bit_size(format) - 1) != 0) == negative;
  term::Store& store = cta.store();
  const term::TermId real = cta.values.real(value, format);
  const auto is_known = [&](term::TermId condition, bool holds) {
    const Path path = cta.paths.where(cta.values.marks().clean(condition));
    return cta.paths.both(cta.strands[lane].path, holds ? cta.paths.negation(path) : path) == Path::never;
  };
  const term::TermId sign = cta.values.truth(cta.values.word_operation(Op::less_signed, value, {}, bit_size(format)));
  return is_known(sign, negative) || is_known(store.make(Op::less, real, term::kZero), negative) ||
         is_known(store.make(Op::less_equal, term::kZero, real), !negative) ||
         (!negative && is_known(store.make(Op::less, term::kZero, real), true));
}

/// A constant is a float only by the tensor that it goes to.
bool is_a_float(const Cta& cta, const Value& value, AllocationId target, Type format) {
  if (value.is_float()) return value.tag.format == format;
  return value.is_concrete() && target != kAnyAllocation && target != AllocationId{} &&
         cta.memory.element_type(target) == format;
}

}  // namespace

bool has_mirror(const ptx::Kernel& kernel, const Update& update) {
  if (!update.is_extremum() || is_float(update.type)) return false;
  const std::string type = fmt::format("{}{}", is_signed_integer(update.type) ? 'u' : 's', bit_size(update.type));
  return std::ranges::any_of(kernel.code, [&](const ptx::Instruction& other) {
    return (other.opcode == "atom" || other.opcode == "red") && ptx::has_modifier(other, type) &&
           ptx::has_modifier(other, update.op == Update::Op::max ? "min" : "max");
  });
}

void store_by_sign(Cta& cta, Lanes lanes, const Address& address, Slot operand, const Update& update) {
  const bool serves_negatives = !is_signed_integer(update.type);
  const Update of_floats{.op = (update.op == Update::Op::max) != serves_negatives ? Update::Op::max : Update::Op::min,
                         .type = operand.width == 64 ? Type::f64 : Type::f32,
                         .within_cta = update.within_cta,
                         .on_bits = true};
  for (const Lane& lane : lanes) {
    const Value value = cta.registers[operand][lane];
    const bool fits = is_a_float(cta, value, cta.registers[address.base][lane].tag.allocation, of_floats.type) &&
                      has_sign(cta, lane, value, of_floats.type, serves_negatives);
    store(cta, Lanes(&lane, 1), address, std::span(&operand, 1), fits ? of_floats : update);
  }
}

}  // namespace kerneq::exec
