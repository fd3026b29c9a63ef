#include "ptx/instruction.h"

#include <algorithm>

namespace kerneq::ptx {
namespace {

/// In the order of `Special`.
constexpr std::string_view kSpecialNames[] = {"%tid",
                                              "%ntid",
                                              "%ctaid",
                                              "%nctaid",
                                              "%clusterid",
                                              "%nclusterid",
                                              "%cluster_ctaid",
                                              "%cluster_nctaid",
                                              "%cluster_ctarank",
                                              "%cluster_nctarank",
                                              "%laneid",
                                              "%dynamic_smem_size",
                                              "%is_explicit_cluster"};

// By the groups of the list of opcodes.
bool is_arithmetic(Opcode opcode) { return opcode <= Opcode::xor_; }
bool has_result(Opcode opcode) { return opcode <= Opcode::wmma; }

}  // namespace

std::optional<Space> Instruction::space() const {
  for (const Modifier modifier : modifiers) {
    if (const auto named = space_of(modifier)) return named;
  }
  return std::nullopt;
}

Operand register_operand(RegisterId id) { return {.kind = Operand::Kind::reg, .reg = id}; }
Operand variable_operand(VariableId id) { return {.kind = Operand::Kind::variable, .variable = id}; }
Operand integer_operand(std::int64_t value) { return {.kind = Operand::Kind::integer, .value = value}; }
Operand function_operand(std::string_view name) { return {.kind = Operand::Kind::function, .name = std::string(name)}; }

Operand label_operand(std::size_t position) {
  return {.kind = Operand::Kind::label, .value = static_cast<std::int64_t>(position)};
}

Operand special_operand(std::string_view name) {
  constexpr std::string_view kLaneMask = "%lanemask_";
  const auto made = [&](Special special, std::size_t value) {
    return Operand{.kind = Operand::Kind::special,
                   .special = special,
                   .value = static_cast<std::int64_t>(value),
                   .name = std::string(name)};
  };
  if (name.starts_with(kLaneMask)) {
    using enum Modifier;
    const Modifier relation = modifier_named(name.substr(kLaneMask.size()));
    return made(relation >= lt && relation <= ge && relation != ne ? Special::lanemask : Special::unknown,
                outcomes_of(relation));
  }
  const std::string_view stem = name.substr(0, name.find('.'));
  const auto* const found = std::ranges::find(kSpecialNames, stem);
  if (found == std::end(kSpecialNames)) return made(Special::unknown, 0);
  const auto special = static_cast<Special>(found - kSpecialNames);
  if (special > Special::cluster_nctaid) return made(stem == name ? special : Special::unknown, 0);
  const std::size_t axis = std::string_view("xyz").find(name.back());
  return name.size() == stem.size() + 2 && axis < 3 ? made(special, axis) : made(Special::unknown, 0);
}

Operand compound_operand(Operand::Kind kind, std::vector<Operand> elements) {
  return {.kind = kind, .elements = std::move(elements)};
}

Instruction make_instruction(std::string_view spelling, std::vector<Operand> operands, std::uint32_t location) {
  std::size_t dot = spelling.find('.');
  Instruction instruction{.opcode = opcode_named(spelling.substr(0, dot)),
                          .spelling = std::string(spelling.substr(0, dot)),
                          .operands = std::move(operands),
                          .location = location};
  while (dot != std::string_view::npos) {
    spelling.remove_prefix(dot + 1);
    dot = spelling.find('.');
    add_word(instruction, spelling.substr(0, dot));
  }
  return instruction;
}

void add_word(Instruction& instruction, std::string_view word) {
  instruction.spelling.append(".").append(word);
  if (const auto type = type_named(word)) {
    instruction.types.push_back(*type);
  } else if (const auto shape = shape_named(word)) {
    instruction.shape = *shape;
    instruction.modifiers.push_back(Modifier::shape);
  } else {
    instruction.modifiers.push_back(modifier_named(word));
  }
}

Operand add_register(Kernel& kernel, std::string name, unsigned bits) {
  kernel.registers.push_back({std::move(name), bits});
  return register_operand(static_cast<RegisterId>(kernel.registers.size() - 1));
}

Modifiers modifiers_over_reals(const Instruction& instruction) {
  Modifiers kept;
  for (const Modifier modifier : instruction.modifiers) {
    if (modifier != Modifier::rn && modifier != Modifier::ftz) kept.push_back(modifier);
  }
  return kept;
}

std::optional<std::uint32_t> branch_target(const Instruction& instruction) {
  const std::vector<Operand>& operands = instruction.operands;
  if (instruction.opcode != Opcode::bra || operands.size() != 1 || operands[0].kind != Operand::Kind::label)
    return std::nullopt;
  return static_cast<std::uint32_t>(operands[0].value);
}

Semantics::Semantics(const Instruction& instruction) {
  using enum Modifier;
  if (instruction.has_any({cta, cluster})) scope = Scope::cta;
  is_volatile = instruction.has(volatile_);
  is_strong = instruction.has_any({volatile_, relaxed, acquire, release, acq_rel});
  is_sequential = instruction.opcode == Opcode::membar || instruction.has(sc);
  const bool does_both = is_sequential || instruction.has(acq_rel) ||
                         (instruction.opcode == Opcode::fence && !instruction.has_any({acquire, release}));
  acquires = does_both || instruction.has(acquire);
  releases = does_both || instruction.has(release);
}

bool is_memory_fence(const Instruction& instruction) {
  return instruction.is_any({Opcode::fence, Opcode::membar}) &&
         !instruction.has_any({Modifier::proxy, Modifier::mbarrier_init});
}

FirstOperand first_operand(const Instruction& instruction) {
  using enum Opcode;
  if (instruction.operands.empty() || instruction.operands[0].kind == Operand::Kind::address) return FirstOperand::read;
  if (has_result(instruction.opcode)) return FirstOperand::written;
  if (instruction.opcode == tcgen05) return instruction.has(Modifier::ld) ? FirstOperand::written : FirstOperand::read;
  if (instruction.is_any({bar, barrier}))
    return instruction.has(Modifier::red) ? FirstOperand::written : FirstOperand::read;
  return instruction.is_any({bra, brx, nanosleep, stackrestore}) ? FirstOperand::read : FirstOperand::updated;
}

bool is_pure(const Instruction& instruction) {
  if (instruction.operands.empty() || !is_arithmetic(instruction.opcode) || instruction.has(Modifier::cc)) return false;
  const Operand::Kind result = instruction.operands[0].kind;
  return result == Operand::Kind::reg || result == Operand::Kind::vector || result == Operand::Kind::pair;
}

}  // namespace kerneq::ptx
