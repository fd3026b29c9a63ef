#include "exec/protocol/walk.h"

#include <fmt/core.h>

#include "ptx/instruction.h"

namespace kerneq::exec {

Name Names::of(const std::string& description) {
  return known_.try_emplace(description, Name(known_.size())).first->second;
}

Name Names::of_constant(std::int64_t value) {
  const Name name = of(fmt::format("#{}", value));
  constants_[name] = value;
  return name;
}

Name Names::of_start(ptx::RegisterId id) { return of(fmt::format("r{}", ptx::index(id))); }

std::optional<std::int64_t> Names::constant(Name name) const {
  const auto found = constants_.find(name);
  return found != constants_.end() ? std::optional(found->second) : std::nullopt;
}

Name Walk::operator[](ptx::RegisterId id) const {
  const auto found = held_.find(id);
  return found != held_.end() ? found->second : names_->of_start(id);
}

Name Walk::operator[](const ptx::Operand& operand) const {
  if (operand.kind == ptx::Operand::Kind::integer) return names_->of_constant(operand.value);
  if (operand.kind == ptx::Operand::Kind::reg) {
    const Name name = (*this)[operand.reg];
    if (!operand.negated) return name;
    const auto known = names_->constant(name);
    return known ? names_->of_constant(*known == 0 ? 1 : 0) : names_->of(fmt::format("!{}", static_cast<int>(name)));
  }
  std::string description = fmt::format("{} {} {} {}", static_cast<int>(operand.kind), ptx::index(operand.variable),
                                        operand.value, operand.name);
  for (const ptx::Operand& element : operand.elements)
    description += fmt::format(" {}", static_cast<int>((*this)[element]));
  return names_->of(description);
}

/// Copies, and the ways in which a compiler carries a flag from a comparison to its branch.
std::optional<Name> Walk::folded() const {
  const ptx::Instruction& now = instruction();
  const std::vector<ptx::Operand>& operands = now.operands;
  if (operands[0].kind != ptx::Operand::Kind::reg) return std::nullopt;
  const auto known = [&](std::size_t i) { return names_->constant((*this)[operands[i]]); };
  const auto flag = [&](std::size_t i) -> std::optional<bool> {
    const std::int64_t value = known(i).value_or(-1);
    return value == 0 || value == 1 ? std::optional(value == 1) : std::nullopt;
  };
  const bool is_float = now.spelling().find(".f") != std::string::npos;
  if (now.opcode == "mov" && operands.size() == 2 && !(is_float && operands[1].kind == ptx::Operand::Kind::integer))
    return (*this)[operands[1]];
  if (is_float) return std::nullopt;
  if (now.opcode == "selp" && operands.size() == 4 && known(3)) return (*this)[operands[known(3) != 0 ? 1 : 2]];
  if (now.spelling() == "not.pred" && operands.size() == 2 && known(1))
    return names_->of_constant(known(1) == 0 ? 1 : 0);
  if (now.opcode == "setp" && operands.size() == 3 && flag(1) && flag(2)) {
    if (ptx::has_modifier(now, "eq")) return names_->of_constant(flag(1) == flag(2) ? 1 : 0);
    if (ptx::has_modifier(now, "ne")) return names_->of_constant(flag(1) != flag(2) ? 1 : 0);
  }
  return std::nullopt;
}

void Walk::set_results(Name result) {
  const ptx::Operand& first = instruction().operands[0];
  int count = 0;
  ptx::for_each_part(first, [&](const ptx::Operand& part) {
    if (part.kind != ptx::Operand::Kind::reg) return;
    held_[part.reg] = &part == &first ? result : names_->of(fmt::format("{}[{}]", static_cast<int>(result), count++));
  });
}

void Walk::step_with(Name result) {
  set_results(result);
  ++at_;
}

bool Walk::step(Through through) {
  const ptx::Instruction& now = instruction();
  if (now.opcode == "bra" && now.operands.size() == 1 && now.operands[0].kind == ptx::Operand::Kind::label) {
    const auto taken = now.guard ? names_->constant((*this)[*now.guard]) : 1;
    if (taken) at_ = *taken != 0 ? static_cast<std::uint32_t>(now.operands[0].value) : at_ + 1;
    return taken.has_value();
  }
  if (now.guard) return false;
  if (now.opcode == "nanosleep" || now.opcode == "fence" || now.opcode == "membar") {
    at_ += through >= Through::pauses ? 1 : 0;
    return through >= Through::pauses;
  }
  const bool is_load = now.opcode == "ld" && !now.operands.empty();
  if (!ptx::is_pure(now) && !(is_load && through == Through::loads)) return false;
  std::string description = now.spelling();
  for (std::size_t i = 1; i < now.operands.size(); ++i)
    description += fmt::format(" {}", static_cast<int>((*this)[now.operands[i]]));
  step_with(folded().value_or(names_->of(description)));
  return true;
}

void Walk::run(Through through, std::optional<std::uint32_t> stop) {
  constexpr int kMostSteps = 256;
  for (int steps = 0; steps < kMostSteps && at_ != stop && step(through);) ++steps;
}

void Walk::replace(Name name, Name by) {
  for (auto& entry : held_) {
    if (entry.second == name) entry.second = by;
  }
}

}  // namespace kerneq::exec
