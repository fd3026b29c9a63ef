#include "ptx/idioms/pattern.h"

#include <algorithm>

#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

bool has_shape(const Instruction& instruction, const Instruction& shape) {
  return instruction.opcode == shape.opcode && instruction.types == shape.types &&
         modifiers_over_reals(instruction) == shape.modifiers;
}

bool first_sources_commute(const Instruction& instruction) {
  return instruction.is_any({Opcode::add, Opcode::mul, Opcode::fma});
}

}  // namespace

struct Pattern::Matcher {
  const Dataflow& dataflow;
  std::uint32_t root;
  Inputs inputs;

  bool instruction(const Pattern& pattern, std::uint32_t position) {
    const Instruction& candidate = dataflow.instruction(position);
    if (candidate.operands.size() != pattern.sources_.size() + 1 || !has_shape(candidate, pattern.shape_)) return false;
    if (dataflow.bits(candidate.operands[0]) == 0) return false;
    const Inputs before = inputs;
    if (sources(pattern, position, false)) return true;
    inputs = before;
    return first_sources_commute(candidate) && sources(pattern, position, true);
  }

  bool sources(const Pattern& pattern, std::uint32_t position, bool swapped) {
    for (std::size_t at = 0; at < pattern.sources_.size(); ++at) {
      const std::size_t source = swapped && at < 2 ? 1 - at : at;
      if (!operand(pattern.sources_[at], dataflow.instruction(position).operands[1 + source], position)) return false;
    }
    return true;
  }

  bool operand(const Pattern& pattern, const Operand& source, std::uint32_t at) {
    if (pattern.kind_ == Kind::any) return true;
    if (pattern.kind_ == Kind::one_of) {
      return std::ranges::any_of(pattern.sources_, [&, before = inputs](const Pattern& choice) {
        inputs = before;
        return operand(choice, source, at);
      });
    }
    if (pattern.kind_ == Kind::constant) {
      const auto bits = dataflow.constant(source, at);
      return bits && static_cast<std::uint32_t>(*bits) == pattern.value_;
    }
    if (pattern.kind_ == Kind::op) {
      const auto origin = dataflow.origin(source, at);
      return origin && instruction(pattern, *origin);
    }
    const auto holder = dataflow.bits(source) != 0 ? dataflow.holder({source.reg, at}, root) : std::nullopt;
    std::optional<RegisterId>& input = inputs.at(pattern.value_);
    if (!input) input = holder;
    return holder && input == holder;
  }
};

Pattern Pattern::input(unsigned number) { return {Kind::input, number}; }
Pattern Pattern::any() { return {Kind::any, 0}; }
Pattern Pattern::constant(std::uint32_t bits) { return {Kind::constant, bits}; }

Pattern Pattern::one_of(std::vector<Pattern> choices) {
  Pattern pattern(Kind::one_of, 0);
  pattern.sources_ = std::move(choices);
  return pattern;
}

Pattern Pattern::op(std::string_view spelling, std::vector<Pattern> sources) {
  Pattern pattern(Kind::op, 0);
  pattern.shape_ = make_instruction(spelling, {}, 0);
  pattern.sources_ = std::move(sources);
  return pattern;
}

std::optional<Inputs> Pattern::match(const Dataflow& dataflow, std::uint32_t position) const {
  Matcher matcher{dataflow, position, {}};
  return matcher.instruction(*this, position) ? std::optional(matcher.inputs) : std::nullopt;
}

}  // namespace kerneq::ptx
