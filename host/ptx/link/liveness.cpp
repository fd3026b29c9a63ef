#include "ptx/link/liveness.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

/// The blocks that matter to one register.
struct Occurrences {
  absl::InlinedVector<std::uint32_t, 2> reading_first;
  absl::InlinedVector<std::uint32_t, 2> killing;
};

std::vector<Occurrences> find_occurrences(const Graph& graph, const Accesses& accesses, std::size_t registers) {
  std::vector<Occurrences> all(registers);
  for (std::uint32_t position = 0; position < graph.block_of.size(); ++position) {
    const std::uint32_t block = graph.block_of[position];
    const auto has_block = [&](const auto& blocks) { return !blocks.empty() && blocks.back() == block; };
    for (const RegisterId reg : accesses.reads(position)) {
      auto& [reading_first, killing] = all[index(reg)];
      if (!has_block(killing) && !has_block(reading_first)) reading_first.push_back(block);
    }
    for (const RegisterId reg : accesses.kills(position)) {
      if (auto& killing = all[index(reg)].killing; !has_block(killing)) killing.push_back(block);
    }
  }
  return all;
}

}  // namespace

Liveness::Liveness(const Kernel& kernel, const Budget& budget)
    : graph_(kernel.code), accesses_(kernel.code), after_block_(graph_.blocks.size()) {
  const std::vector<Occurrences> occurrences = find_occurrences(graph_, accesses_, kernel.registers.size());
  // Each holds the last register that was found to be so, and so needs no clearing.
  constexpr std::uint32_t none = ~std::uint32_t{0};
  std::vector<std::uint32_t> stops(graph_.blocks.size(), none);
  std::vector<std::uint32_t> live_after(graph_.blocks.size(), none);
  std::vector<std::uint32_t> pending;
  for (std::uint32_t reg = 0; reg < occurrences.size(); ++reg) {
    budget.poll();
    pending.assign(occurrences[reg].reading_first.begin(), occurrences[reg].reading_first.end());
    for (const std::uint32_t block : occurrences[reg].killing) stops[block] = reg;
    for (const std::uint32_t block : pending) stops[block] = reg;
    while (!pending.empty()) {
      const std::uint32_t block = pending.back();
      pending.pop_back();
      for (const std::uint32_t predecessor : graph_.blocks[block].predecessors) {
        if (live_after[predecessor] == reg) continue;
        live_after[predecessor] = reg;
        after_block_[predecessor].push_back(static_cast<RegisterId>(reg));
        if (stops[predecessor] != reg) pending.push_back(predecessor);
      }
    }
  }
}

std::vector<RegisterId> Liveness::before(std::uint32_t position) const {
  const std::uint32_t block = graph_.block_of[position];
  absl::flat_hash_set<RegisterId> settled;  // by a read or a kill in the rest of the block
  std::vector<RegisterId> live;
  for (std::uint32_t at = position; at < graph_.blocks[block].end; ++at) {
    for (const RegisterId reg : accesses_.reads(at)) {
      if (settled.insert(reg).second) live.push_back(reg);
    }
    for (const RegisterId reg : accesses_.kills(at)) settled.insert(reg);
  }
  for (const RegisterId reg : after_block_[block]) {
    if (!settled.contains(reg)) live.push_back(reg);
  }
  std::ranges::sort(live);
  return live;
}

void Liveness::mark_dead_results(Kernel& kernel) const {
  std::vector<std::uint32_t> live_in_block(kernel.registers.size(), no_block);
  for (std::uint32_t block = 0; block < graph_.blocks.size(); ++block) {
    for (const RegisterId reg : after_block_[block]) live_in_block[index(reg)] = block;
    const auto is_live = [&](RegisterId reg) { return live_in_block[index(reg)] == block; };
    for (std::uint32_t position = graph_.blocks[block].end; position-- > graph_.blocks[block].begin;) {
      Instruction& instruction = kernel.code[position];
      instruction.result_is_dead = std::ranges::none_of(accesses_.writes(position), is_live) &&
                                   first_operand(instruction) == FirstOperand::written;
      for (const RegisterId reg : accesses_.kills(position)) live_in_block[index(reg)] = no_block;
      for (const RegisterId reg : accesses_.reads(position)) live_in_block[index(reg)] = block;
    }
  }
}

std::vector<RegisterId> Kernel::live_at(std::uint32_t position) const { return liveness->before(position); }

}  // namespace kerneq::ptx
