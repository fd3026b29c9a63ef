#include "exec/protocol/walk.h"

#include "ptx/instruction.h"

namespace kerneq::exec {

using ptx::Modifier, ptx::Opcode;

Name Walk::derived(Name::Kind kind, std::vector<Name> parts, std::string_view text) const {
  return {kind, names_->try_emplace({text, std::move(parts)}, std::ssize(*names_)).first->second};
}

Name Walk::operator[](ptx::RegisterId id) const {
  const auto found = held_.find(id);
  return found != held_.end() ? found->second : Name::of(id);
}

Name Walk::operator[](const ptx::Operand& operand) const {
  if (operand.kind == ptx::Operand::Kind::integer) return Name::of(operand.value);
  if (operand.kind == ptx::Operand::Kind::reg) {
    const Name name = (*this)[operand.reg];
    if (!operand.negated) return name;
    return name.constant() ? Name::of(name.number == 0 ? 1 : 0) : derived(Name::Kind::negation, {name});
  }
  std::vector parts{Name::of(static_cast<int>(operand.kind)), Name::of(ptx::index(operand.variable)),
                    Name::of(operand.value)};
  for (const ptx::Operand& element : operand.elements) parts.push_back((*this)[element]);
  return derived(Name::Kind::operand, std::move(parts), operand.name);
}

/// Copies, and the ways in which a compiler carries a flag from a comparison to its branch.
std::optional<Name> Walk::folded() const {
  const ptx::Instruction& now = instruction();
  const std::vector<ptx::Operand>& operands = now.operands;
  if (operands[0].kind != ptx::Operand::Kind::reg) return std::nullopt;
  const auto known = [&](std::size_t i) { return (*this)[operands[i]].constant(); };
  const auto flag = [&](std::size_t i) -> std::optional<bool> {
    const std::int64_t value = known(i).value_or(-1);
    return value == 0 || value == 1 ? std::optional(value == 1) : std::nullopt;
  };
  const bool is_float = now.type().is_float();
  if (now.opcode == Opcode::mov && operands.size() == 2 &&
      !(is_float && operands[1].kind == ptx::Operand::Kind::integer))
    return (*this)[operands[1]];
  if (is_float) return std::nullopt;
  if (now.opcode == Opcode::selp && operands.size() == 4 && known(3)) return (*this)[operands[known(3) != 0 ? 1 : 2]];
  if (now.opcode == Opcode::not_ && now.type() == ptx::kPredicate && operands.size() == 2 && known(1))
    return Name::of(known(1) == 0 ? 1 : 0);
  if (now.opcode == Opcode::setp && operands.size() == 3 && flag(1) && flag(2)) {
    if (now.has(Modifier::eq)) return Name::of(flag(1) == flag(2) ? 1 : 0);
    if (now.has(Modifier::ne)) return Name::of(flag(1) != flag(2) ? 1 : 0);
  }
  return std::nullopt;
}

void Walk::step_with(Name result) {
  const ptx::Operand& first = instruction().operands[0];
  int count = 0;
  ptx::for_each_register(first, [&](ptx::RegisterId id) {
    held_[id] = first.kind == ptx::Operand::Kind::reg ? result : derived(Name::Kind::part, {result, Name::of(count++)});
  });
  ++at_;
}

bool Walk::step(Through through) {
  const ptx::Instruction& now = instruction();
  if (const auto target = ptx::branch_target(now)) {
    const auto taken = now.guard ? (*this)[*now.guard].constant() : 1;
    if (taken) at_ = *taken != 0 ? *target : at_ + 1;
    return taken.has_value();
  }
  if (now.guard) return false;
  if (now.opcode == Opcode::nanosleep || now.opcode == Opcode::fence || now.opcode == Opcode::membar) {
    at_ += through >= Through::pauses ? 1 : 0;
    return through >= Through::pauses;
  }
  const bool is_load = now.opcode == Opcode::ld && !now.operands.empty();
  if (!ptx::is_pure(now) && !(is_load && through == Through::loads)) return false;
  std::vector<Name> sources;
  for (std::size_t i = 1; i < now.operands.size(); ++i) sources.push_back((*this)[now.operands[i]]);
  step_with(folded().value_or(derived(Name::Kind::result, std::move(sources), now.spelling)));
  return true;
}

void Walk::run(Through through, std::optional<std::uint32_t> stop) {
  constexpr int kMostSteps = 256;
  for (int steps = 0; steps < kMostSteps && at_ != stop && step(through);) ++steps;
}

void Walk::jump(bool is_taken) { at_ = is_taken ? ptx::branch_target(instruction()).value() : at_ + 1; }

void Walk::join(const Walk& other, std::uint32_t fork) {
  for (const auto& [id, name] : other.held_) held_.try_emplace(id, Name::of(id));
  for (auto& [id, name] : held_) {
    if (name != other[id]) name = derived(Name::Kind::choice, {Name::of(fork), name, other[id]});
  }
}

void Walk::replace(Name name, Name by) {
  for (auto& entry : held_) {
    if (entry.second == name) entry.second = by;
  }
}

}  // namespace kerneq::exec
