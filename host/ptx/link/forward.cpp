// Turns the `.param` variables of calls into registers.
//
// A variable qualifies if its address is never taken and any two accesses to it are to the same bytes or to
// different ones. Each such field becomes a register, and its loads and stores become moves.

#include <algorithm>
#include <map>

#include "ptx/instruction.h"
#include "ptx/link/edits.h"
#include "ptx/link/passes.h"

namespace kerneq::ptx {
namespace {

using Kind = Operand::Kind;

/// A `ld.param` or `st.param` of a variable, whose registers are just as wide as its type.
struct Transfer {
  VariableId variable{};
  std::int64_t offset = 0;
  unsigned bits = 0;
  std::vector<Operand> values;
};

std::optional<Transfer> as_transfer(const Kernel& kernel, const Instruction& instruction) {
  const bool is_load = instruction.opcode == Opcode::ld;
  const Modifiers& modifiers = instruction.modifiers;
  if ((!is_load && instruction.opcode != Opcode::st) || instruction.operands.size() != 2 ||
      instruction.types.size() != 1)
    return std::nullopt;
  if (modifiers.empty() || (modifiers[0] != Modifier::param && modifiers[0] != Modifier::param_func))
    return std::nullopt;
  const Operand& address = instruction.operands[is_load ? 1 : 0];
  const Operand& data = instruction.operands[is_load ? 0 : 1];
  if (address.kind != Kind::address || address.elements.size() != 1 || address.elements[0].kind != Kind::variable)
    return std::nullopt;

  Transfer transfer{address.elements[0].variable, address.value, instruction.type().total_width(),
                    data.kind == Kind::vector ? data.elements : std::vector{data}};
  const unsigned count = instruction.vector_size();
  const bool has_shape = data.kind == Kind::vector
                             ? modifiers.size() == 2 && count > 1 && count == transfer.values.size()
                             : modifiers.size() == 1;
  const auto fits = [&](const Operand& value) {
    if (value.kind == Kind::reg) return kernel.registers[index(value.reg)].bits == transfer.bits;
    return is_load ? value.kind == Kind::sink
                   : value.kind == Kind::integer || value.kind == Kind::float32 || value.kind == Kind::float64;
  };
  if (!has_shape || transfer.bits < 16 || transfer.bits > 64 || !std::ranges::all_of(transfer.values, fits))
    return std::nullopt;
  const std::uint64_t bytes = kernel.variables[index(transfer.variable)].bytes;
  const std::uint64_t length = transfer.values.size() * transfer.bits / 8;
  const auto offset = static_cast<std::uint64_t>(transfer.offset);
  if (offset > bytes || length > bytes - offset || offset % length != 0) return std::nullopt;
  return transfer;
}

class Forwarder {
 public:
  explicit Forwarder(Kernel& kernel) : kernel_(kernel), fields_(kernel.variables.size()) {
    for (const Variable& variable : kernel.variables) qualifies_.push_back(variable.space == Space::local);
  }

  void survey(const Instruction& instruction) {
    if (const auto transfer = as_transfer(kernel_, instruction)) {
      for (std::int64_t lane = 0; lane < std::ssize(transfer->values); ++lane) {
        add_field(transfer->variable, transfer->offset + lane * transfer->bits / 8, transfer->bits);
      }
      return;
    }
    for_each_operand(instruction, Kind::variable, [&](const Operand& operand) {
      const Variable& variable = kernel_.variables[index(operand.variable)];
      const unsigned bits = variable.type.total_width();
      if (instruction.opcode == Opcode::call && variable.bytes * 8 == bits && bits >= 16 && operand.value == 0) {
        add_field(operand.variable, 0, bits);
      } else {
        qualifies_[index(operand.variable)] = false;
      }
    });
  }

  void rewrite(std::uint32_t position, Edits& edits) {
    Instruction& instruction = kernel_.code[position];
    if (instruction.opcode == Opcode::call) {
      for_each_operand(instruction, Kind::variable, [&](Operand& operand) {
        if (qualifies_[index(operand.variable)]) operand = register_for(operand.variable, 0);
      });
    } else if (const auto transfer = as_transfer(kernel_, instruction);
               transfer && qualifies_[index(transfer->variable)]) {
      edits.replace(position, moves_for(instruction, *transfer));
    }
  }

 private:
  struct Field {
    unsigned bits = 0;
    std::optional<Operand> reg;
  };

  /// Fields are aligned to their sizes, so one can overlap only its neighbours.
  void add_field(VariableId variable, std::int64_t offset, unsigned bits) {
    auto& fields = fields_[index(variable)];
    const auto field = fields.emplace(offset, Field{bits}).first;
    const auto overlaps_next = [&](auto first) {
      const auto second = std::next(first);
      return second != fields.end() && first->first + first->second.bits / 8 > second->first;
    };
    if (field->second.bits != bits || overlaps_next(field) ||
        (field != fields.begin() && overlaps_next(std::prev(field)))) {
      qualifies_[index(variable)] = false;
    }
  }

  Operand register_for(VariableId variable, std::int64_t offset) {
    Field& field = fields_[index(variable)].at(offset);
    if (!field.reg) field.reg = add_register(kernel_, kernel_.variables[index(variable)].name, field.bits);
    return *field.reg;
  }

  std::vector<Instruction> moves_for(const Instruction& instruction, const Transfer& transfer) {
    // The type matters only to a decimal literal, which it rounds.
    const OperandType type = instruction.type();
    const bool rounds = type == float_type(Type::f32) || type == float_type(Type::f64);
    const std::string spelling = "mov." + name_of(rounds ? type : bit_type(transfer.bits));
    std::vector<Instruction> moves;
    for (std::int64_t lane = 0; lane < std::ssize(transfer.values); ++lane) {
      if (transfer.values[lane].kind == Kind::sink) continue;
      std::vector operands = {register_for(transfer.variable, transfer.offset + lane * transfer.bits / 8),
                              transfer.values[lane]};
      if (instruction.opcode == Opcode::ld) std::swap(operands[0], operands[1]);
      moves.push_back(make_instruction(spelling, std::move(operands), instruction.location));
      moves.back().guard = instruction.guard;
    }
    return moves;
  }

  Kernel& kernel_;
  std::vector<std::map<std::int64_t, Field>> fields_;
  std::vector<bool> qualifies_;
};

}  // namespace

void forward_parameters(Kernel& kernel, const Budget& budget) {
  Forwarder forwarder(kernel);
  for (const Instruction& instruction : kernel.code) {
    budget.poll();
    forwarder.survey(instruction);
  }
  Edits edits;
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    budget.poll();
    forwarder.rewrite(position, edits);
  }
  std::move(edits).apply(kernel.code);
}

}  // namespace kerneq::ptx
