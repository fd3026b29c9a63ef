#include "ptx/instruction.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace kerneq::ptx {
namespace {

using Words = std::unordered_set<std::string_view>;

bool is_arithmetic(std::string_view opcode) {
  static const Words opcodes = {"abs",  "add",      "and",      "bfe",  "bfi",   "bfind", "bmsk",  "brev", "clz",
                                "cnot", "copysign", "cos",      "cvt",  "cvta",  "div",   "dp2a",  "dp4a", "ex2",
                                "fma",  "fns",      "isspacep", "lg2",  "lop3",  "mad",   "mad24", "max",  "min",
                                "mov",  "mul",      "mul24",    "neg",  "not",   "or",    "popc",  "prmt", "rcp",
                                "rem",  "rsqrt",    "sad",      "selp", "set",   "setp",  "shf",   "shl",  "shr",
                                "sin",  "slct",     "sqrt",     "sub",  "szext", "tanh",  "testp", "xor"};
  return opcodes.contains(opcode);
}

bool has_result_and_effect(std::string_view opcode) {
  static const Words opcodes = {"activemask", "addc",       "alloca",   "atom",     "call",      "createpolicy",
                                "elect",      "getctarank", "ld",       "ldmatrix", "ldu",       "madc",
                                "mapa",       "match",      "mbarrier", "mma",      "movmatrix", "redux",
                                "shfl",       "stacksave",  "subc",     "vote",     "wmma"};
  return opcodes.contains(opcode);
}

}  // namespace

std::string Instruction::spelling() const {
  std::string text = opcode;
  for (const std::string& modifier : modifiers) text.append(".").append(modifier);
  return text;
}

Operand register_operand(RegisterId id) { return {.kind = Operand::Kind::reg, .reg = id}; }
Operand variable_operand(VariableId id) { return {.kind = Operand::Kind::variable, .variable = id}; }
Operand integer_operand(std::int64_t value) { return {.kind = Operand::Kind::integer, .value = value}; }
Operand function_operand(std::string_view name) { return {.kind = Operand::Kind::function, .name = std::string(name)}; }

Operand label_operand(std::size_t position) {
  return {.kind = Operand::Kind::label, .value = static_cast<std::int64_t>(position)};
}

Operand compound_operand(Operand::Kind kind, std::vector<Operand> elements) {
  return {.kind = kind, .elements = std::move(elements)};
}

Instruction make_instruction(std::string_view spelling, std::vector<Operand> operands, std::uint32_t location) {
  std::size_t dot = spelling.find('.');
  Instruction instruction{
      .opcode = std::string(spelling.substr(0, dot)), .operands = std::move(operands), .location = location};
  while (dot != std::string_view::npos) {
    spelling.remove_prefix(dot + 1);
    dot = spelling.find('.');
    instruction.modifiers.emplace_back(spelling.substr(0, dot));
  }
  return instruction;
}

Operand add_register(Kernel& kernel, std::string name, unsigned bits) {
  kernel.registers.push_back({std::move(name), bits});
  return register_operand(static_cast<RegisterId>(kernel.registers.size() - 1));
}

bool has_modifier(const Instruction& instruction, std::string_view modifier) {
  return std::ranges::find(instruction.modifiers, modifier) != instruction.modifiers.end();
}

unsigned type_bits(std::string_view type) {
  static const std::unordered_map<std::string_view, unsigned> widths = {
      {"pred", 1}, {"b8", 8},    {"u8", 8},     {"s8", 8},      {"b16", 16},    {"u16", 16},
      {"s16", 16}, {"f16", 16},  {"bf16", 16},  {"b32", 32},    {"u32", 32},    {"s32", 32},
      {"f32", 32}, {"tf32", 32}, {"f16x2", 32}, {"bf16x2", 32}, {"b64", 64},    {"u64", 64},
      {"s64", 64}, {"f64", 64},  {"f32x2", 64}, {"b128", 128},  {"e4m3x2", 16}, {"e5m2x2", 16}};
  const auto found = widths.find(type);
  return found == widths.end() ? 0 : found->second;
}

FirstOperand first_operand(const Instruction& instruction) {
  if (instruction.operands.empty() || instruction.operands[0].kind == Operand::Kind::address) return FirstOperand::read;
  const std::string_view opcode = instruction.opcode;
  if (is_arithmetic(opcode) || has_result_and_effect(opcode)) return FirstOperand::written;
  if (opcode == "bar" || opcode == "barrier") {
    return has_modifier(instruction, "red") ? FirstOperand::written : FirstOperand::read;
  }
  if (opcode == "bra" || opcode == "brx" || opcode == "nanosleep" || opcode == "stackrestore")
    return FirstOperand::read;
  return FirstOperand::updated;
}

bool is_pure(const Instruction& instruction) {
  if (instruction.operands.empty() || !is_arithmetic(instruction.opcode) || has_modifier(instruction, "cc"))
    return false;
  const Operand::Kind result = instruction.operands[0].kind;
  return result == Operand::Kind::reg || result == Operand::Kind::vector || result == Operand::Kind::pair;
}

}  // namespace kerneq::ptx
