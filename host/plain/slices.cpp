#include "plain/slices.h"

#include <algorithm>
#include <utility>

#include "ptx/instruction.h"

namespace kerneq::plain {

Positions Body::effects() const {
  Positions effects;
  for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
    const ptx::Instruction& instruction = kernel.code[at];
    const bool is_unmodelled =
        instruction.opcode == ptx::Opcode::trap ||
        (instruction.opcode == ptx::Opcode::call && !instruction.operands.at(1).name.starts_with("__nv_"));
    if (runs(at) && (is_unmodelled || (is_store(at) && object_at(at).value().kind == Object::Kind::tensor)))
      effects.push_back(at);
  }
  return effects;
}

bool Body::has_whole_register(std::uint32_t at) const {
  const ptx::Instruction& access = kernel.code[at];
  const ptx::Operand& value = access.operands[is_store(at) ? 1 : 0];
  const unsigned width = access.type().total_width();
  return access.vector_size() == 1 && width >= 16 &&
         (value.kind != ptx::Operand::Kind::reg || kernel.registers[ptx::index(value.reg)].bits == width);
}

std::vector<const Loop*> Body::loops_around(std::uint32_t at) const {
  std::vector<const Loop*> around;
  for (const Loop& loop : outline.loops) {
    if (loop.contains(at)) around.push_back(&loop);
  }
  return around;
}

bool Body::is_needed(std::uint32_t at, const Slice& slice, const std::vector<bool>& loads_variable) const {
  const ptx::Instruction& instruction = kernel.code[at];
  if (is_store(at)) {
    const Object& object = object_at(at).value();
    return object.kind == Object::Kind::variable && loads_variable[object.number];
  }
  if (!instruction.is_any({ptx::Opcode::bra, ptx::Opcode::exit})) {
    return std::ranges::any_of(accesses.writes(at),
                               [&](ptx::RegisterId reg) { return slice.reads_register[ptx::index(reg)]; });
  }
  // A jump is needed if it passes over anything that is, and one out of a loop passes over the back edge.
  const auto target = ptx::branch_target(instruction).value_or(kernel.code.size());
  const auto first = slice.has_position.begin() + std::min(at, target);
  const auto last = slice.has_position.begin() + std::max(at, target);
  return std::find(first, last, true) != last;
}

Slice Body::slice(const Positions& effects) const {
  Slice slice{std::vector<bool>(kernel.code.size()), std::vector<bool>(kernel.registers.size())};
  std::vector<bool> loads_variable(kernel.variables.size());
  const auto add = [&](std::uint32_t at) {
    slice.has_position[at] = true;
    if (kernel.code[at].opcode == ptx::Opcode::bra && outline.findings[at].guard) return;
    for (const ptx::RegisterId reg : accesses.reads(at)) slice.reads_register[ptx::index(reg)] = true;
    if (const auto& object = object_at(at); object && object->kind == Object::Kind::variable)
      loads_variable[object->number] = true;
  };
  std::ranges::for_each(effects, add);
  const std::vector<const Loop*> last_loops = loops_around(effects.back());
  const std::uint32_t end = last_loops.empty() ? effects.back() : last_loops.front()->end;
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::uint32_t at = end; at-- > 0;) {
      if (slice.has_position[at] || !runs(at) || !is_needed(at, slice, loads_variable)) continue;
      add(at);
      has_grown = true;
    }
  }
  return slice;
}

}  // namespace kerneq::plain
