// Mark and sweep: an instruction is needed if it has an effect, or writes a register that a needed one reads.

#include "ptx/instruction.h"
#include "ptx/link/accesses.h"
#include "ptx/link/edits.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

/// Moves the items of a table that are asked for into a new one, in the order of asking.
template <class Item>
class Renumbering {
 public:
  explicit Renumbering(std::vector<Item>& table) : kept_(table), old_(std::move(table)), new_ids_(old_.size()) {
    kept_.clear();
  }

  template <class Id>
  void keep(Id& id) {
    const auto old_id = static_cast<std::uint32_t>(id);
    if (!new_ids_[old_id]) {
      new_ids_[old_id] = static_cast<std::uint32_t>(kept_.size());
      kept_.push_back(std::move(old_[old_id]));
    }
    id = static_cast<Id>(*new_ids_[old_id]);
  }

 private:
  std::vector<Item>& kept_;
  std::vector<Item> old_;
  std::vector<std::optional<std::uint32_t>> new_ids_;
};

}  // namespace

void remove_dead_code(Kernel& kernel, const Budget& budget) {
  const Accesses accesses(kernel.code);
  std::vector<std::vector<std::uint32_t>> unmarked_writers(kernel.registers.size());
  std::vector<std::uint32_t> pending;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    if (is_pure(kernel.code[position])) {
      for (const RegisterId reg : accesses.writes(position)) unmarked_writers[index(reg)].push_back(position);
    } else {
      pending.push_back(position);
    }
  }
  std::vector<bool> is_needed(kernel.code.size());
  while (!pending.empty()) {
    budget.poll();
    const std::uint32_t position = pending.back();
    pending.pop_back();
    if (is_needed[position]) continue;
    is_needed[position] = true;
    for (const RegisterId reg : accesses.reads(position)) {
      std::vector<std::uint32_t>& writers = unmarked_writers[index(reg)];
      pending.insert(pending.end(), writers.begin(), writers.end());
      writers.clear();
    }
  }
  Edits edits;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    if (!is_needed[position]) edits.remove(position);
  }
  std::move(edits).apply(kernel.code);
}

void remove_unused_names(Kernel& kernel) {
  Renumbering registers(kernel.registers);
  Renumbering variables(kernel.variables);
  for (VariableId& parameter : kernel.parameters) variables.keep(parameter);
  for (Instruction& instruction : kernel.code) {
    for_each_operand(instruction, Operand::Kind::reg, [&](Operand& operand) { registers.keep(operand.reg); });
    for_each_operand(instruction, Operand::Kind::variable, [&](Operand& operand) { variables.keep(operand.variable); });
  }
  // The table grows while its pointers are followed.
  for (std::size_t at = 0; at < kernel.variables.size(); ++at) {
    auto pointers = std::move(kernel.variables[at].pointers);
    for (Variable::Pointer& pointer : pointers) {
      if (pointer.target) variables.keep(*pointer.target);
    }
    kernel.variables[at].pointers = std::move(pointers);
  }
}

}  // namespace kerneq::ptx
