#include "ptx/idioms/integer_step.h"

#include <algorithm>
#include <bit>

#include "base/types.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

using Op = IntegerStep::Op;

struct StepForm {
  Opcode opcode;
  std::optional<Modifier> mode;
  Op op;
  std::size_t sources;
};

constexpr StepForm kStepForms[] = {{Opcode::add, {}, Op::add, 2},
                                   {Opcode::sub, {}, Op::sub, 2},
                                   {Opcode::mul, Modifier::lo, Op::mul_lo, 2},
                                   {Opcode::mul, Modifier::hi, Op::mul_hi, 2},
                                   {Opcode::mul, Modifier::wide, Op::mul_wide, 2},
                                   {Opcode::mad, Modifier::lo, Op::mad_lo, 3},
                                   {Opcode::shl, {}, Op::shl, 2},
                                   {Opcode::shr, {}, Op::shr, 2},
                                   {Opcode::and_, {}, Op::bit_and, 2},
                                   {Opcode::or_, {}, Op::bit_or, 2},
                                   {Opcode::cvt, {}, Op::cvt, 1}};

/// From the limits on a launch.
unsigned special_magnitude(const Instruction& instruction) {
  if (instruction.opcode != Opcode::mov || instruction.operands.size() != 2 ||
      instruction.operands[1].kind != Operand::Kind::special)
    return 64;
  const Operand& source = instruction.operands[1];
  switch (source.special) {
    case Special::laneid: return 5;
    case Special::tid: return 10;
    case Special::ntid: return 11;
    case Special::ctaid:
    case Special::nctaid: return source.value == 0 ? 31 : 16;
    default: return 64;
  }
}

}  // namespace

std::optional<IntegerStep> decode_integer_step(const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& instruction = dataflow.instruction(position);
  const Modifiers& modifiers = instruction.modifiers;
  const unsigned bits = instruction.type().integer_width();
  const bool converts = instruction.opcode == Opcode::cvt;
  if (bits == 0 || modifiers.size() > 1 || instruction.types.size() != (converts ? 2 : 1)) return std::nullopt;
  const auto* const form = std::ranges::find_if(kStepForms, [&](const StepForm& known) {
    return known.opcode == instruction.opcode && (known.mode ? instruction.has(*known.mode) : modifiers.empty());
  });
  if (form == std::end(kStepForms) || instruction.operands.size() != form->sources + 1) return std::nullopt;

  const unsigned result_bits = converts                   ? instruction.types[0].integer_width()
                               : form->op == Op::mul_wide ? 2 * bits
                                                          : bits;
  if (result_bits == 0 || result_bits > 64 || dataflow.bits(instruction.operands[0]) != result_bits)
    return std::nullopt;
  for (std::size_t source = 1; source <= form->sources; ++source) {
    const bool is_amount = source == 2 && (form->op == Op::shl || form->op == Op::shr);
    const Operand& operand = instruction.operands[source];
    if (operand.kind != Operand::Kind::integer && dataflow.bits(operand) != (is_amount ? 32 : bits))
      return std::nullopt;
  }
  return IntegerStep{form->op, instruction.type().is_signed(), bits, result_bits};
}

void Magnitudes::visit(std::uint32_t position, const std::optional<IntegerStep>& step) {
  results_.push_back(step ? std::min(of_result(position, *step), step->result_bits)
                          : special_magnitude(dataflow_.instruction(position)));
}

unsigned Magnitudes::of(const Operand& operand, std::uint32_t at, unsigned bits) const {
  if (const auto constant = dataflow_.constant(operand, at)) return std::bit_width(*constant & low_mask(bits));
  const auto origin = dataflow_.origin(operand, at);
  return origin ? std::min<unsigned>(results_[*origin], bits) : bits;
}

unsigned Magnitudes::of_result(std::uint32_t position, const IntegerStep& step) const {
  const std::vector<Operand>& operands = dataflow_.instruction(position).operands;
  const auto source = [&](std::size_t number) { return of(operands[number], position, step.bits); };
  const auto is_natural = [&](std::size_t number) { return !step.is_signed || source(number) < step.bits; };
  const auto amount = [&] { return dataflow_.constant(operands[2], position).value_or(64); };
  switch (step.op) {
    case Op::add: return std::max(source(1), source(2)) + 1;
    case Op::mul_lo: return source(1) + source(2);
    case Op::mul_wide: return is_natural(1) && is_natural(2) ? source(1) + source(2) : 64;
    case Op::mad_lo: return std::max(source(1) + source(2), source(3)) + 1;
    case Op::shl: return amount() < 64 ? source(1) + amount() : 64;
    case Op::shr: return is_natural(1) && amount() < source(1) ? source(1) - amount() : source(1);
    case Op::bit_and: return std::min(source(1), source(2));
    case Op::bit_or: return std::max(source(1), source(2));
    case Op::cvt: return is_natural(1) ? source(1) : 64;
    default: return 64;
  }
}

}  // namespace kerneq::ptx
