// Checks a linked kernel against what kernel.h promises, by the plainest means.
#pragma once

#include <set>
#include <string>

#include "ptx/instruction.h"

namespace kerneq::ptx {

/// The first promise that is broken, or "".
inline std::string broken_promise(const Kernel& kernel) {
  const Instruction& last = kernel.code.back();
  if (last.guard || !last.is_any({Opcode::exit, Opcode::trap, Opcode::bra, Opcode::brx}))
    return "control runs off the end";
  std::string broken;
  const auto require = [&](bool holds, const char* otherwise) {
    if (!holds && broken.empty()) broken = otherwise;
  };
  const std::size_t stride = 1 + kernel.code.size() / 100;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    const Instruction& instruction = kernel.code[position];
    require(instruction.location < kernel.locations.size(), "a location is out of range");
    require(instruction.opcode != Opcode::ret, "a ret remains");
    for_each_operand(instruction, Operand::Kind::label, [&](const Operand& label) {
      require(label.value >= 0 && label.value < std::ssize(kernel.code), "a label is out of range");
    });
    for_each_operand(instruction, Operand::Kind::variable, [&](const Operand& operand) {
      require(index(operand.variable) < kernel.variables.size(), "a variable is out of range");
    });
    if (position % stride != 0) continue;
    const std::vector<RegisterId> live = kernel.live_at(position);
    std::set<RegisterId> registers(live.begin(), live.end());
    for_each_operand(instruction, Operand::Kind::reg, [&](const Operand& operand) { registers.insert(operand.reg); });
    std::set<std::uint32_t> slots;
    for (const RegisterId reg : registers) {
      const std::uint32_t slot = kernel.registers.at(index(reg)).slot;
      require(slot < kernel.slots && slots.insert(slot).second, "two registers that are needed together share a slot");
    }
  }
  for (const Variable& variable : kernel.variables) {
    require(variable.initial.size() <= variable.bytes, "an initialiser is longer than its variable");
    for (const Variable::Pointer& pointer : variable.pointers) {
      require(pointer.at + 8 <= variable.bytes, "a pointer is outside its variable");
      require(!pointer.target || index(*pointer.target) < kernel.variables.size(),
              "a pointer's target is out of range");
    }
  }
  return broken;
}

}  // namespace kerneq::ptx
