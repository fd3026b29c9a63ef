// Starts from nothing being needed. An instruction is needed if it has an effect or writes a register that is live, and
// a branch if anything is needed before its paths meet again.

#include "ptx/maths/sweep.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <set>
#include <utility>

#include "ptx/instruction.h"
#include "ptx/link/accesses.h"
#include "ptx/link/edits.h"
#include "ptx/link/graph.h"
#include "ptx/link/passes.h"
#include "ptx/maths/meaning.h"

namespace kerneq::ptx::maths {
namespace {

constexpr std::size_t most_skipped_blocks = 256;

class Sweeper {
 public:
  Sweeper(Kernel& kernel, const Budget& budget)
      : kernel_(kernel),
        budget_(budget),
        graph_(kernel.code),
        accesses_(kernel.code),
        carry_(static_cast<RegisterId>(kernel.registers.size())),
        live_(graph_.blocks.size()),
        is_needed_(kernel.code.size()),
        skips_to_(graph_.blocks.size(), no_block) {}

  void run() {
    while (changed_) {
      changed_ = false;
      for (auto block = static_cast<std::uint32_t>(graph_.blocks.size()); block-- > 0;) visit(block);
    }
    Edits edits;
    for (std::uint32_t position = 0; position < kernel_.code.size(); ++position) {
      Instruction& instruction = kernel_.code[position];
      if (std::exchange(instruction.is_harmless, false) && instruction.opcode == Opcode::st)
        instruction.operands.pop_back();
      if (is_needed_[position] || (instruction.opcode == Opcode::bra && !instruction.guard)) continue;
      const std::uint32_t target = instruction.opcode == Opcode::bra ? skips_to_[graph_.block_of[position]] : no_block;
      if (target == no_block) {
        edits.remove(position);
      } else {
        instruction = make_instruction("bra", {label_operand(graph_.blocks[target].begin)}, instruction.location);
      }
    }
    std::move(edits).apply(kernel_.code);
  }

 private:
  using Registers = absl::flat_hash_set<RegisterId>;

  [[nodiscard]] bool is_idle(std::uint32_t block) const {
    const Block& range = graph_.blocks[block];
    if (!range.successors.empty() && range.successors[0] <= block && !kernel_.code[range.end - 1].is_harmless)
      return false;
    return std::none_of(is_needed_.begin() + range.begin, is_needed_.begin() + range.end, std::identity());
  }

  /// Where the paths from a branch meet again, if nothing on them is needed.
  [[nodiscard]] std::uint32_t meeting(std::uint32_t fork) const {
    const auto& successors = graph_.blocks[fork].successors;
    if (successors[0] <= fork) return successors[0] == fork && is_idle(fork) ? successors.back() : no_block;
    std::set<std::uint32_t> pending(successors.begin(), successors.end());
    for (std::size_t skipped = 0; pending.size() > 1; ++skipped) {
      const std::uint32_t block = pending.extract(pending.begin()).value();
      if (skipped == most_skipped_blocks || !is_idle(block)) return no_block;
      for (const std::uint32_t next : graph_.blocks[block].successors) {
        if (next > block) pending.insert(next);
      }
    }
    return *pending.begin();
  }

  [[nodiscard]] bool loads_parameter(const Instruction& instruction) const {
    if (instruction.opcode != Opcode::ld || instruction.operands.size() != 2) return false;
    const Operand& address = instruction.operands[1];
    if (address.elements.size() != 1 || address.elements[0].kind != Operand::Kind::variable) return false;
    const Variable& variable = kernel_.variables[index(address.elements[0].variable)];
    return variable.space == Space::parameter && address.value == 0 && instruction.modifiers.size() == 1 &&
           instruction.type().total_width() == 8 * variable.bytes;
  }

  /// A harmless store matters only if what stays can name its array.
  [[nodiscard]] bool has_effect(const Instruction& instruction) const {
    if (loads_parameter(instruction)) return false;
    if (!instruction.is_harmless) return !is_pure(instruction) && !uses_carry(instruction);
    return instruction.opcode == Opcode::st && named_.contains(instruction.operands.back().variable);
  }

  void visit(std::uint32_t block) {
    Registers live;
    for (const std::uint32_t next : graph_.blocks[block].successors)
      live.insert(live_[next].begin(), live_[next].end());
    for (std::uint32_t position = graph_.blocks[block].end; position-- > graph_.blocks[block].begin;) {
      budget_.poll();
      const Instruction& instruction = kernel_.code[position];
      const bool sets_carry = instruction.has(Modifier::cc);
      bool is_needed = is_needed_[position];
      if (instruction.opcode == Opcode::bra) {
        if (instruction.guard && !is_needed) is_needed = (skips_to_[block] = meeting(block)) == no_block;
      } else {
        is_needed = is_needed || has_effect(instruction) || (sets_carry && live.contains(carry_)) ||
                    std::ranges::any_of(accesses_.writes(position), [&](RegisterId reg) { return live.contains(reg); });
      }
      if (!is_needed) continue;
      changed_ = changed_ || !is_needed_[position];
      is_needed_[position] = true;
      for (const RegisterId reg : accesses_.kills(position)) live.erase(reg);
      for (const RegisterId reg : accesses_.reads(position)) live.insert(reg);
      if (sets_carry && !instruction.guard) live.erase(carry_);
      if (reads_carry(instruction)) live.insert(carry_);
      for_each_operand(instruction, Operand::Kind::variable,
                       [&](const Operand& operand) { named_.insert(operand.variable); });
    }
    changed_ = changed_ || live.size() != live_[block].size();
    live_[block] = std::move(live);
  }

  Kernel& kernel_;
  const Budget& budget_;
  Graph graph_;
  Accesses accesses_;
  RegisterId carry_;
  std::vector<Registers> live_;  ///< at the start of each block
  std::vector<bool> is_needed_;
  std::vector<std::uint32_t> skips_to_;
  absl::flat_hash_set<VariableId> named_;  ///< by needed instructions
  bool changed_ = true;
};

}  // namespace

void sweep(Kernel& kernel, const Budget& budget) {
  Sweeper(kernel, budget).run();
  order_blocks(kernel, budget);
}

}  // namespace kerneq::ptx::maths
