#include "ptx/link/graph.h"

#include <algorithm>

#include "ptx/instruction.h"

namespace kerneq::ptx {
namespace {

bool ends_block(const Instruction& instruction) {
  return instruction.is_any({Opcode::bra, Opcode::brx}) || ends_thread(instruction);
}

}  // namespace

bool ends_thread(const Instruction& instruction) { return instruction.is_any({Opcode::exit, Opcode::trap}); }

bool falls_through(const Instruction& instruction) { return instruction.guard || !ends_block(instruction); }

Graph::Graph(const std::vector<Instruction>& code) : block_of(code.size()) {
  std::vector<bool> starts_block(code.size() + 1);
  starts_block[0] = true;
  for (std::uint32_t position = 0; position < code.size(); ++position) {
    if (!ends_block(code[position])) continue;
    starts_block[position + 1] = true;
    for_each_operand(code[position], Operand::Kind::label,
                     [&](const Operand& label) { starts_block[label.value] = true; });
  }
  for (std::uint32_t position = 0; position < code.size(); ++position) {
    if (starts_block[position]) blocks.emplace_back().begin = position;
    blocks.back().end = position + 1;
    block_of[position] = static_cast<std::uint32_t>(blocks.size() - 1);
  }
  for (std::uint32_t block = 0; block < blocks.size(); ++block) {
    auto& successors = blocks[block].successors;
    const Instruction& last = code[blocks[block].end - 1];
    if (falls_through(last)) successors.push_back(block + 1);
    for_each_operand(last, Operand::Kind::label,
                     [&](const Operand& label) { successors.push_back(block_of[label.value]); });
    std::ranges::sort(successors);
    successors.erase(std::unique(successors.begin(), successors.end()), successors.end());
    for (const std::uint32_t successor : successors) blocks[successor].predecessors.push_back(block);
  }
}

}  // namespace kerneq::ptx
