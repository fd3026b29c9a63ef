#include "run/escapes.h"

#include <algorithm>
#include <set>

#include "ptx/instruction.h"

namespace kerneq::whole {
namespace {

using ptx::Opcode;
using ptx::Operand;

class Escapes {
 public:
  explicit Escapes(const ptx::Kernel& kernel) : kernel_(kernel) {}

  bool find() {
    for (bool has_grown = true; has_grown;) {
      const std::size_t known = carriers_.size();
      for (const ptx::Instruction& instruction : kernel_.code) {
        if (!takes_address(instruction)) continue;
        if (std::ranges::any_of(instruction.operands, is_memory) && instruction.opcode != Opcode::ld) return true;
        if (ptx::first_operand(instruction) != ptx::FirstOperand::read)
          ptx::for_each_register(instruction.operands.front(), [&](ptx::RegisterId id) { carriers_.insert(id); });
      }
      has_grown = carriers_.size() > known;
    }
    return false;
  }

 private:
  static bool is_memory(const Operand& operand) { return operand.kind == Operand::Kind::address; }

  [[nodiscard]] bool carries(const Operand& operand) const {
    if (operand.kind == Operand::Kind::reg) return carriers_.contains(operand.reg);
    if (operand.kind != Operand::Kind::variable)
      return std::ranges::any_of(operand.elements, [&](const Operand& each) { return carries(each); });
    const ptx::Variable& variable = kernel_.variables[ptx::index(operand.variable)];
    return variable.space == ptx::Space::parameter
               ? variable.bytes >= 8
               : variable.space != ptx::Space::shared && variable.space != ptx::Space::local;
  }

  /// As a value, and not as the place that it accesses.
  [[nodiscard]] bool takes_address(const ptx::Instruction& instruction) const {
    if (instruction.opcode == Opcode::ld) {
      const auto space = instruction.space();
      const unsigned bits = instruction.type().width * instruction.vector_size();
      // A struct that is not aligned is read by its bytes.
      return (!space || space == ptx::Space::parameter) && (bits >= 64 || bits == 8) &&
             carries(instruction.operands.at(1));
    }
    const bool is_move = instruction.is_any({Opcode::mov, Opcode::selp, Opcode::st});
    if (instruction.opcode == Opcode::setp ||
        (!is_move && std::ranges::any_of(instruction.types, &ptx::OperandType::is_float)))
      return false;
    return std::ranges::any_of(instruction.operands,
                               [&](const Operand& each) { return !is_memory(each) && carries(each); });
  }

  const ptx::Kernel& kernel_;
  std::set<ptx::RegisterId> carriers_;  ///< the registers that may hold an address, or part of one
};

}  // namespace

bool lets_addresses_escape(const ptx::Kernel& kernel) { return Escapes(kernel).find(); }

}  // namespace kerneq::whole
