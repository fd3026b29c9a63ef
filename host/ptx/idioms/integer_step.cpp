#include "ptx/idioms/integer_step.h"

#include <algorithm>
#include <bit>

#include "base/types.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

using Op = IntegerStep::Op;

struct Spelling {
  std::string_view opcode;
  std::string_view mode;
  Op op;
  std::size_t sources;
};

constexpr Spelling spellings[] = {
    {"add", "", Op::add, 2},      {"sub", "", Op::sub, 2},          {"mul", "lo", Op::mul_lo, 2},
    {"mul", "hi", Op::mul_hi, 2}, {"mul", "wide", Op::mul_wide, 2}, {"mad", "lo", Op::mad_lo, 3},
    {"shl", "", Op::shl, 2},      {"shr", "", Op::shr, 2},          {"and", "", Op::bit_and, 2},
    {"or", "", Op::bit_or, 2},    {"cvt", "", Op::cvt, 1}};

/// 0 unless it is an integer type of 16 to 64 bits.
unsigned integer_bits(std::string_view type) {
  if (type.size() != 3 || (type[0] != 's' && type[0] != 'u' && type[0] != 'b')) return 0;
  return type_bits(type);
}

/// From the limits on a launch.
unsigned special_magnitude(const Instruction& instruction) {
  if (instruction.opcode != "mov" || instruction.operands.size() != 2 ||
      instruction.operands[1].kind != Operand::Kind::special)
    return 64;
  const std::string& name = instruction.operands[1].name;
  if (name == "%laneid") return 5;
  if (name.starts_with("%tid.")) return 10;
  if (name.starts_with("%ntid.")) return 11;
  if (name.starts_with("%ctaid.") || name.starts_with("%nctaid.")) return name.ends_with('x') ? 31 : 16;
  return 64;
}

}  // namespace

std::optional<IntegerStep> decode_integer_step(const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& instruction = dataflow.instruction(position);
  const std::vector<std::string>& modifiers = instruction.modifiers;
  const unsigned bits = modifiers.empty() || modifiers.size() > 2 ? 0 : integer_bits(modifiers.back());
  if (bits == 0) return std::nullopt;
  const bool converts = instruction.opcode == "cvt";
  const std::string_view mode = modifiers.size() == 2 && !converts ? modifiers[0] : std::string_view();
  const auto* const spelling = std::ranges::find_if(
      spellings, [&](const Spelling& known) { return known.opcode == instruction.opcode && known.mode == mode; });
  if (spelling == std::end(spellings) || instruction.operands.size() != spelling->sources + 1) return std::nullopt;

  const unsigned result_bits = converts ? integer_bits(modifiers[0]) : spelling->op == Op::mul_wide ? 2 * bits : bits;
  if (result_bits == 0 || result_bits > 64 || dataflow.bits(instruction.operands[0]) != result_bits)
    return std::nullopt;
  for (std::size_t source = 1; source <= spelling->sources; ++source) {
    const bool is_amount = source == 2 && (spelling->op == Op::shl || spelling->op == Op::shr);
    const Operand& operand = instruction.operands[source];
    if (operand.kind != Operand::Kind::integer && dataflow.bits(operand) != (is_amount ? 32 : bits))
      return std::nullopt;
  }
  return IntegerStep{spelling->op, modifiers.back()[0] == 's', bits, result_bits};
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
