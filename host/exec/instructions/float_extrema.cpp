#include "exec/instructions/float_extrema.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "ptx/instruction.h"
#include "term/glance.h"

namespace kerneq::exec {
namespace {

using term::Op;

bool is_known(Cta& cta, Lane lane, term::TermId condition, bool holds) {
  const Path path = cta.paths.where(cta.values.marks().clean(condition));
  return cta.paths.both(cta.strands[lane].path, holds ? cta.paths.negation(path) : path) == Path::never;
}

/// Whether the lane's path shows that the float is negative, or else that it is not.
bool has_sign(Cta& cta, Lane lane, const Value& value, Type format, bool negative) {
  if (const auto bits = cta.values.known_bits(value)) return (*bits >> (bit_size(format) - 1) != 0) == negative;
  term::Store& store = cta.store();
  const term::TermId real = cta.values.real(value, format);
  const auto shows = std::bind_front(is_known, std::ref(cta), lane);
  const term::TermId sign = cta.values.truth(cta.values.word_operation(Op::less_signed, value, {}, bit_size(format)));
  return shows(sign, negative) || shows(store.make(Op::less, real, term::kZero), negative) ||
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

/// Terms have one zero, so this goes by the operations that make the value, and takes no input for -0.
bool may_be_minus_zero(const term::Store& store, term::TermId real) {
  std::vector<term::TermId> pending{real};
  absl::flat_hash_set<term::TermId> seen;
  while (!pending.empty()) {
    const term::TermId term = pending.back();
    pending.pop_back();
    if (term == term::kZero) return true;  // it may be all that is left of x * 0
    if (term.is_variable() || !seen.insert(term).second) continue;
    const term::Operands in = store.operands(term);
    switch (store.op(term)) {
      case Op::constant:
      case Op::element:
      case Op::abs:
      case Op::exp:
      case Op::exp2:
      case Op::from_signed:
      case Op::from_unsigned: break;
      case Op::select: pending.insert(pending.end(), {in[1], in[2]}); break;
      case Op::max:
      case Op::min: pending.insert(pending.end(), {in[0], in[1]}); break;
      case Op::add: pending.push_back(in[1].is_variable() || store.literal_value(in[1]) ? in[1] : in[0]); break;
      case Op::subtract:
      case Op::stamp: pending.push_back(in[0]); break;
      case Op::multiply:
        if (in[0] == in[1]) break;
        [[fallthrough]];
      default: return true;
    }
  }
  return false;
}

/// A comparison of floats sends -0 to the signed atomic, for which it is the least of all values.
void refuse_minus_zero(Cta& cta, Lane lane, const Value& value, Type format) {
  const term::TermId real = cta.values.real(value, format);
  if (!is_known(cta, lane, cta.store().make(Op::less, term::kZero, real), true) && may_be_minus_zero(cta.store(), real))
    throw Undecided("an integer atomic goes wrong if this float is -0, which `>= 0` lets through; test its sign bit");
}

}  // namespace

bool compares_floats(const ptx::Instruction& instruction) {
  return (instruction.opcode == "setp" || instruction.opcode == "set") &&
         (ptx::has_modifier(instruction, "f32") || ptx::has_modifier(instruction, "f64"));
}

bool is_compared_as_float(const ptx::Kernel& kernel, const ptx::Operand& operand) {
  constexpr auto kRegister = ptx::Operand::Kind::reg;
  if (operand.kind != kRegister) return false;
  absl::flat_hash_set<ptx::RegisterId> copies{operand.reg};
  const auto names_a_copy = [&](const ptx::Instruction& instruction) {
    return std::ranges::any_of(instruction.operands, [&](const ptx::Operand& each) {
      return each.kind == kRegister && copies.contains(each.reg);
    });
  };
  for (std::size_t known = 0; std::exchange(known, copies.size()) != copies.size();) {
    for (const ptx::Instruction& move : kernel.code) {
      if ((move.opcode == "mov" || move.opcode == "cvt") && names_a_copy(move))
        ptx::for_each_operand(move, kRegister, [&](const ptx::Operand& each) { copies.insert(each.reg); });
    }
  }
  return std::ranges::any_of(kernel.code,
                             [&](const ptx::Instruction& test) { return compares_floats(test) && names_a_copy(test); });
}

bool has_mirror(const ptx::Kernel& kernel, const Update& update) {
  if (!update.is_extremum() || is_float(update.type)) return false;
  const std::string type = fmt::format("{}{}", is_signed_integer(update.type) ? 'u' : 's', bit_size(update.type));
  return std::ranges::any_of(kernel.code, [&](const ptx::Instruction& other) {
    return (other.opcode == "atom" || other.opcode == "red") && ptx::has_modifier(other, type) &&
           ptx::has_modifier(other, update.op == Update::Op::max ? "min" : "max");
  });
}

void store_by_sign(Cta& cta, Lanes lanes, const Address& address, Slot operand, const Update& update, bool by_value) {
  const bool serves_negatives = !is_signed_integer(update.type);
  const Update of_floats{.op = (update.op == Update::Op::max) != serves_negatives ? Update::Op::max : Update::Op::min,
                         .type = operand.width == 64 ? Type::f64 : Type::f32,
                         .within_cta = update.within_cta,
                         .on_bits = true};
  for (const Lane& lane : lanes) {
    const Value value = cta.registers[operand][lane];
    const bool fits = is_a_float(cta, value, cta.registers[address.base][lane].tag.allocation, of_floats.type) &&
                      has_sign(cta, lane, value, of_floats.type, serves_negatives);
    if (fits && by_value && !serves_negatives) refuse_minus_zero(cta, lane, value, of_floats.type);
    store(cta, Lanes(&lane, 1), address, std::span(&operand, 1), fits ? of_floats : update);
  }
}

}  // namespace kerneq::exec
