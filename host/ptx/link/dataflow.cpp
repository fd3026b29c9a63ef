#include "ptx/link/dataflow.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>

#include "base/reversed.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

// How far a question is pursued. Giving up only leaves code as it is.
constexpr unsigned most_copies = 16;
constexpr std::size_t most_blocks = 256;

/// Cooper, Harvey and Kennedy's iteration. It needs each block but the first to have an earlier predecessor.
std::vector<std::uint32_t> immediate_dominators(const Graph& graph, const Budget& budget) {
  std::vector<std::uint32_t> parent(graph.blocks.size(), no_block);
  parent[0] = 0;
  for (bool changed = true; changed;) {
    changed = false;
    for (std::uint32_t block = 1; block < parent.size(); ++block) {
      std::uint32_t common = no_block;
      // Latest first, so that `common` climbs a chain of early exits only once.
      for (std::uint32_t other : reversed(graph.blocks[block].predecessors)) {
        budget.poll();
        if (parent[other] == no_block) continue;
        if (common == no_block) common = other;
        while (common != other) {
          std::uint32_t& later = common > other ? common : other;
          later = parent[later];
        }
      }
      changed = changed || parent[block] != common;
      parent[block] = common;
    }
  }
  return parent;
}

}  // namespace

Dataflow::Dataflow(const Kernel& kernel, const Budget& budget)
    : kernel_(kernel),
      graph_(kernel.code),
      accesses_(kernel.code),
      writers_(kernel.registers.size()),
      dominated_(graph_.blocks.size()) {
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    for (const RegisterId reg : accesses_.writes(position)) writers_[index(reg)].push_back(position);
  }
  const std::vector<std::uint32_t> parent = immediate_dominators(graph_, budget);
  // First each block's offset in its parent's subtree, and then its place in the whole tree.
  for (std::size_t block = parent.size() - 1; block > 0; --block) {
    dominated_[block].first = dominated_[parent[block]].size;
    dominated_[parent[block]].size += dominated_[block].size;
  }
  for (std::size_t block = 1; block < parent.size(); ++block)
    dominated_[block].first += dominated_[parent[block]].first;
}

unsigned Dataflow::bits(const Operand& operand) const {
  return operand.kind == Operand::Kind::reg && !operand.negated ? kernel_.registers[index(operand.reg)].bits : 0;
}

bool Dataflow::is_copy(std::uint32_t position) const {
  const Instruction& move = instruction(position);
  if (move.opcode != Opcode::mov || move.guard || !move.has_just({}) || move.operands.size() != 2) return false;
  const unsigned width = move.type().total_width();
  return bits(move.operands[0]) == width && bits(move.operands[1]) == width;
}

bool Dataflow::strictly_dominates(std::uint32_t earlier, std::uint32_t later) const {
  const Subtree& above = dominated_[graph_.block_of[earlier]];
  return earlier < later && dominated_[graph_.block_of[later]].first - above.first < above.size;
}

std::optional<std::uint32_t> Dataflow::definition(Read read) const {
  const auto& writers = writers_[index(read.reg)];
  const auto* const later = std::ranges::lower_bound(writers, read.at);
  if (later == writers.begin()) return std::nullopt;
  const std::uint32_t writer = *std::prev(later);
  const bool is_certain =
      writer >= block_at(read.at).begin || (writers.size() == 1 && strictly_dominates(writer, read.at));
  return is_certain && !accesses_.kills(writer).empty() ? std::optional(writer) : std::nullopt;
}

std::optional<std::uint32_t> Dataflow::origin(const Operand& operand, std::uint32_t at) const {
  if (bits(operand) == 0) return std::nullopt;
  std::optional<std::uint32_t> writer = definition({operand.reg, at});
  for (unsigned copies = 0; writer && is_copy(*writer); ++copies) {
    if (copies == most_copies) return std::nullopt;
    writer = definition({instruction(*writer).operands[1].reg, *writer});
  }
  return writer && bits(instruction(*writer).operands[0]) != 0 ? writer : std::nullopt;
}

std::optional<std::uint64_t> Dataflow::constant(const Operand& operand, std::uint32_t at) const {
  const Operand* literal = &operand;
  const Instruction* user = &instruction(at);
  if (const auto writer = origin(operand, at)) {
    user = &instruction(*writer);
    if (user->opcode != Opcode::mov || user->operands.size() != 2 || !user->has_just({})) return std::nullopt;
    if (user->type().total_width() != bits(operand)) return std::nullopt;
    literal = &user->operands[1];
  }
  const OperandType type = user->type();
  const bool is_exact =
      literal->kind == Operand::Kind::integer
          ? !type.is_float()
          : literal->kind == Operand::Kind::float32 && (type == float_type(Type::f32) || type == bit_type(32));
  return is_exact ? std::optional<std::uint64_t>(literal->value) : std::nullopt;
}

bool Dataflow::is_written_in(RegisterId reg, std::uint32_t begin, std::uint32_t end) const {
  const auto& writers = writers_[index(reg)];
  const auto* const writer = std::ranges::lower_bound(writers, begin);
  return writer != writers.end() && *writer < end;
}

bool Dataflow::is_unchanged(Read read, std::uint32_t at) const {
  const std::uint32_t first = graph_.block_of[read.at];
  if (first == graph_.block_of[at]) return !is_written_in(read.reg, read.at, at);
  // If the only writer dominates the read, a path from the writer to `at` passes the read again.
  if (const auto& writers = writers_[index(read.reg)]; writers.size() == 1 && strictly_dominates(writers[0], read.at))
    return true;
  if (is_written_in(read.reg, read.at, block_at(read.at).end) || is_written_in(read.reg, block_at(at).begin, at))
    return false;

  absl::flat_hash_set<std::uint32_t> seen = {first};
  for (std::vector<std::uint32_t> pending = {graph_.block_of[at]}; !pending.empty();) {
    const Block& block = graph_.blocks[pending.back()];
    pending.pop_back();
    for (const std::uint32_t between : block.predecessors) {
      if (!seen.insert(between).second) continue;
      if (seen.size() > most_blocks ||
          is_written_in(read.reg, graph_.blocks[between].begin, graph_.blocks[between].end))
        return false;
      pending.push_back(between);
    }
  }
  return true;
}

std::optional<RegisterId> Dataflow::holder(Read read, std::uint32_t at) const {
  std::optional<RegisterId> earliest;
  for (unsigned copies = 0; copies < most_copies; ++copies) {
    if (is_unchanged(read, at)) earliest = read.reg;
    const auto writer = definition(read);
    if (!writer || !is_copy(*writer)) break;
    read = {instruction(*writer).operands[1].reg, *writer};
  }
  return earliest;
}

}  // namespace kerneq::ptx
