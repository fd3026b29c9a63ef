#include "eval/program.h"

#include <bit>
#include <cmath>

#include "eval/schedule.h"

namespace kerneq::eval {
namespace {

/// A GPU runs many instructions at once, which a slot that is reused at the first chance would prevent.
constexpr std::size_t kIdleSlotsOnDevice = std::size_t{1} << 16U;

std::uint64_t multiplications_in(const Instruction& instruction) {
  switch (instruction.opcode) {
    case Opcode::sum: return instruction.b;
    case Opcode::multiply: return 1;
    case Opcode::exp: return 3;
    case Opcode::invert: return std::uint64_t{2} * kModulusBits;
    default: return 0;
  }
}

}  // namespace

Dyadic Dyadic::of(Number number) {
  if (number == 0) return {};
  int exponent = 0;
  const auto magnitude = static_cast<std::uint64_t>(std::ldexp(std::frexp(std::fabs(number), &exponent), 64));
  const int zeros = std::countr_zero(magnitude);
  return {magnitude >> zeros, scale_of(number < 0, exponent - 64 + zeros)};
}

Value Program::constant(Domain domain, Number number) {
  const auto [magnitude, scale] = Dyadic::of(number);
  const auto [known, is_new] = constants_.try_emplace({domain, magnitude, scale});
  if (is_new) known->second = emit_wide(Opcode::constant, domain, magnitude, static_cast<std::uint32_t>(scale));
  return known->second;
}

Value Program::invert(Value a) {
  const auto [known, is_new] = inverses_.try_emplace(a);
  if (is_new) known->second = emit(Opcode::invert, domain(a), number(a));
  return known->second;
}

void Program::too_large() { throw Undecided("the terms are too large to evaluate"); }

Tape Program::assemble(Backend target, const Budget& budget) && {
  const auto values = static_cast<std::uint32_t>(instructions_.size());
  Tape tape{std::move(instructions_), std::move(factors_), values, outputs_};
  if (!inverses_.empty()) batch_inversions(tape, budget);
  if (target != Backend::cuda) group_sums(tape, budget);
  reuse_slots(tape, target == Backend::cuda ? kIdleSlotsOnDevice : 0, budget);
  for (const Instruction& instruction : tape.instructions) tape.multiplications += multiplications_in(instruction);
  return tape;
}

}  // namespace kerneq::eval
