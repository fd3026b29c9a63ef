#include "ptx/idioms/joined_bounds.h"

#include <bit>

#include "ptx/idioms/pattern.h"
#include "ptx/instruction.h"

namespace kerneq::ptx {

std::vector<Instruction> rewrite_joined_bounds(Kernel& kernel, const Dataflow& dataflow, std::uint32_t position) {
  const Instruction& test = dataflow.instruction(position);
  const bool is_within = test.has_just({Modifier::eq});
  if (test.opcode != Opcode::setp || (!is_within && !test.has_just({Modifier::ne})) || test.operands.size() != 3)
    return {};
  const auto masked = dataflow.origin(test.operands[1], position);
  if (!masked || test.type().is_float() || dataflow.instruction(*masked).operands.size() != 3) return {};
  const auto mask = dataflow.constant(dataflow.instruction(*masked).operands[2], *masked);
  const auto bound = static_cast<std::uint32_t>(-mask.value_or(0));
  // A test of sign bits is more likely about floats.
  if (!std::has_single_bit(bound) || bound >> 31U != 0) return {};

  const Pattern joined = Pattern::op("or.b32", {Pattern::input(0), Pattern::input(1)});
  const Pattern high = Pattern::op("and.b32", {joined, Pattern::constant(-bound)});
  const auto inputs = Pattern::op(test.spelling, {high, Pattern::constant(0)}).match(dataflow, position);
  if (!inputs) return {};
  const auto each = [&](std::size_t input) {
    return make_instruction(
        is_within ? "setp.lt.u32" : "setp.ge.u32",
        {add_register(kernel, "bound", 1), register_operand(inputs->at(input).value()), integer_operand(bound)}, 0);
  };
  std::vector code{each(0), each(1)};
  code.push_back(make_instruction(is_within ? "and.pred" : "or.pred",
                                  {test.operands[0], code[0].operands[0], code[1].operands[0]}, 0));
  return code;
}

}  // namespace kerneq::ptx
