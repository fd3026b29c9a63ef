#include "certify/formats.h"

#include <algorithm>
#include <set>

namespace kerneq::certify {
namespace {

void narrow(Grid& grid, Type type) {
  if (!is_float(type) || bit_size(type) > 16) return;
  const Number least_normal = decode(type, std::uint64_t{1} << (precision(type) - 1));
  grid.precision = std::min(grid.precision, precision(type));
  grid.smallest = std::max(grid.smallest, static_cast<double>(least_normal));
  // A power of two, so that it is on the grid whatever the precision.
  grid.largest = std::min(grid.largest, std::ldexp(1.0, std::ilogb(highest(type))));
}

void narrow(Grid& grid, const ptx::Instruction& instruction) {
  // The terms of sinpi and cospi have a rounded pi, and the functions do not.
  constexpr int kBitsOfHalfTurns = 22;
  if (instruction.opcode == ptx::Opcode::call && instruction.operands[1].name.find("pi") != std::string::npos)
    grid.precision = std::min(grid.precision, kBitsOfHalfTurns);
  // The last type of a conversion is that of its source, which it does not round to.
  std::span types(instruction.types);
  if (instruction.opcode == ptx::Opcode::cvt && !types.empty()) types = types.first(types.size() - 1);
  for (const ptx::OperandType type : types) {
    if (type.is_tf32) grid.precision = std::min(grid.precision, precision(Type::f16));
    if (type.is_float()) narrow(grid, type.format);
  }
}

}  // namespace

void Formats::add(const exec::Program& program) {
  std::set<const ptx::Kernel*> seen;
  for (const auto& source : program.templates()) {
    const ptx::Kernel& kernel = *program.plan(source->launch).kernel;
    if (!seen.insert(&kernel).second) continue;
    for (const ptx::Instruction& instruction : kernel.code) {
      narrow(grid, instruction);
      for (const ptx::Operand& operand : instruction.operands) {
        using Kind = ptx::Operand::Kind;
        if (operand.kind == Kind::float32 || operand.kind == Kind::float64)
          constants.push_back(decode(operand.kind == Kind::float32 ? Type::f32 : Type::f64, operand.value));
        if (operand.kind == Kind::integer && instruction.opcode == ptx::Opcode::setp)
          constants.push_back(operand.value);
      }
    }
  }
  for (std::size_t i = 0; i < program.tensors().size(); ++i) {
    if (!program.contents(i).pristine()) narrow(grid, program.tensors()[i].type);
  }
  std::erase_if(constants, [](Number constant) { return !std::isfinite(constant); });
  std::ranges::sort(constants);
  constants.erase(std::unique(constants.begin(), constants.end()), constants.end());
}

}  // namespace kerneq::certify
