#include <map>

#include "ptx/instruction.h"
#include "ptx/link/edits.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

/// The lower or the upper 64 bits of a vector of two or four registers.
Operand half_of_vector(const Operand& vector, std::size_t half) {
  if (vector.elements.size() == 2) return vector.elements[half];
  return compound_operand(Operand::Kind::vector, {vector.elements[2 * half], vector.elements[2 * half + 1]});
}

std::vector<Instruction> moves_of_halves(const Instruction& move) {
  const auto has_halves = [](const Operand& x) { return x.elements.size() == 2 || x.elements.size() == 4; };
  if (move.operands.size() != 2 || !std::ranges::all_of(move.operands, has_halves)) return {move};
  std::vector<Instruction> moves;
  for (const std::size_t half : {0, 1}) {
    const Operand target = half_of_vector(move.operands[0], half);
    if (target.kind == Operand::Kind::sink) continue;
    moves.push_back(make_instruction("mov.b64", {target, half_of_vector(move.operands[1], half)}, move.location));
    moves.back().guard = move.guard;
  }
  return moves;
}

}  // namespace

void split_wide_registers(Kernel& kernel) {
  std::map<RegisterId, Operand> halves;
  Edits edits;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    Instruction& instruction = kernel.code[position];
    if (instruction.type() != bit_type(128) ||
        !instruction.is_any({Opcode::ld, Opcode::st, Opcode::mov, Opcode::clusterlaunchcontrol}))
      continue;
    for (Operand& operand : instruction.operands) {
      if (operand.kind != Operand::Kind::reg || kernel.registers[index(operand.reg)].bits != 128) continue;
      const auto [pair, is_new] = halves.try_emplace(operand.reg, compound_operand(Operand::Kind::vector, {}));
      for (int half = 0; is_new && half < 2; ++half)
        pair->second.elements.push_back(add_register(kernel, kernel.registers[index(operand.reg)].name, 64));
      operand = pair->second;
    }
    if (instruction.opcode == Opcode::mov) {
      edits.replace(position, moves_of_halves(instruction));
    } else if (instruction.opcode != Opcode::clusterlaunchcontrol) {
      instruction.types = {bit_type(64)};
      instruction.modifiers.push_back(Modifier::v2);
    }
  }
  if (!halves.empty()) std::move(edits).apply(kernel.code);
}

}  // namespace kerneq::ptx
