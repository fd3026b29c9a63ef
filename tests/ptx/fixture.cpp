#include "fixture.h"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "base/types.h"
#include "promises.h"

namespace kerneq::ptx {
namespace {

using Kind = Operand::Kind;

const Budget& budget() {
  static const Budget unlimited;
  return unlimited;
}

std::string show(const Kernel& kernel, const Operand& operand);

std::string show(const Kernel& kernel, const std::vector<Operand>& operands, const std::string& between = ", ") {
  std::string text;
  for (const Operand& operand : operands) text += (text.empty() ? "" : between) + show(kernel, operand);
  return text;
}

std::string show(const Kernel& kernel, const Operand& operand) {
  std::string value = std::to_string(operand.value);
  const std::string offset = operand.value != 0 ? "+" + value : "";
  switch (operand.kind) {
    case Kind::reg: return (operand.negated ? "!" : "") + kernel.registers[index(operand.reg)].name;
    case Kind::variable: return kernel.variables[index(operand.variable)].name + offset;
    case Kind::address: return "[" + show(kernel, operand.elements) + offset + "]";
    case Kind::vector: return "{" + show(kernel, operand.elements) + "}";
    case Kind::list: return "(" + show(kernel, operand.elements) + ")";
    case Kind::pair: return show(kernel, operand.elements, "|");
    case Kind::special:
    case Kind::function: return operand.name;
    case Kind::sink: return "_";
    default: return value;
  }
}

/// Sources are extended to 128 bits as their type says.
__int128_t compute(const Instruction& instruction, __int128_t a, __int128_t b, unsigned bits) {
  const Opcode opcode = instruction.opcode;
  if (opcode == Opcode::mov || opcode == Opcode::cvt) return a;
  if (opcode == Opcode::add) return a + b;
  if (opcode == Opcode::sub) return a - b;
  if (opcode == Opcode::and_) return a & b;
  if (opcode == Opcode::div) return a / b;
  if (opcode == Opcode::shr) return a >> b;
  if (opcode == Opcode::setp && instruction.has(Modifier::lt)) return a < b ? 1 : 0;
  if (opcode != Opcode::mul) throw std::logic_error("cannot run " + instruction.spelling);
  return static_cast<__int128_t>(static_cast<__uint128_t>(a) * b >> (instruction.has(Modifier::hi) ? bits : 0));
}

std::vector<std::uint64_t> run(const std::vector<Instruction>& code, const std::vector<Register>& registers,
                               std::uint64_t input, std::size_t most) {
  std::vector<std::uint64_t> slots(registers.size());
  std::vector<std::uint64_t> stored;
  const auto slot = [&](const Operand& operand) -> std::uint64_t& { return slots[registers[index(operand.reg)].slot]; };
  for (std::size_t position = 0; stored.size() < most;) {
    const Instruction& instruction = code.at(position++);
    const std::vector<Operand>& operands = instruction.operands;
    if (instruction.guard && (slot(*instruction.guard) != 0) == instruction.guard->negated) continue;
    if (instruction.opcode == Opcode::ret || instruction.opcode == Opcode::exit) break;
    if (instruction.opcode == Opcode::bra) {
      position = operands[0].value;
      continue;
    }
    const unsigned bits = instruction.type().total_width();
    const auto source = [&](std::size_t at) -> __int128_t {
      if (at >= operands.size()) return 0;
      const std::uint64_t raw = operands[at].kind == Kind::reg ? slot(operands[at]) : operands[at].value;
      return instruction.type().is_signed() ? __int128_t{sign_extend(raw, bits)} : __int128_t{raw & low_mask(bits)};
    };
    if (instruction.opcode == Opcode::st) {
      stored.push_back(source(1));
    } else {
      const std::uint64_t result =
          instruction.opcode == Opcode::ld ? input : compute(instruction, source(1), source(2), bits);
      slot(operands[0]) = result & low_mask(registers[index(operands[0].reg)].bits);
    }
  }
  return stored;
}

}  // namespace

std::string entry(const std::string& body, const std::string& before) {
  return header + before +
         ".entry k() { .reg .pred %p<99>; .reg .b16 %h<99>; .reg .b32 %r<99999>; .reg .b64 %d<99>;\n" + body + "\n}\n";
}

Module parse_text(const std::string& text) { return parse(text, "t.ptx", budget()); }

Kernel link_text(const std::string& text, const std::string& name) {
  Kernel kernel = link(parse_text(text), name, {"check.toml", 7}, budget());
  EXPECT_EQ(broken_promise(kernel), "");
  return kernel;
}

std::string error_of(const std::string& text, const std::string& name) {
  try {
    if (const auto skipped = parse_text(text).first_error) return skipped->what();
    link_text(text, name);
    return "";
  } catch (const InputError& error) {
    return error.what();
  }
}

std::string read_file(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

std::vector<std::string> listing(const Kernel& kernel) {
  std::vector<std::string> lines;
  for (const Instruction& instruction : kernel.code) {
    lines.push_back((instruction.guard ? "@" + show(kernel, *instruction.guard) + " " : "") + instruction.spelling +
                    (instruction.operands.empty() ? "" : " ") + show(kernel, instruction.operands));
  }
  return lines;
}

int count(const Kernel& kernel, const std::string& text) {
  int found = 0;
  for (const std::string& line : listing(kernel)) found += line.find(text) != std::string::npos ? 1 : 0;
  return found;
}

std::vector<std::uint64_t> run(const Function& function, std::uint64_t input, std::size_t most) {
  std::vector<Register> registers = function.registers;
  for (std::uint32_t at = 0; at < registers.size(); ++at) registers[at].slot = at;
  return run(function.code, registers, input, most);
}

std::vector<std::uint64_t> run(const Kernel& kernel, std::uint64_t input, std::size_t most) {
  return run(kernel.code, kernel.registers, input, most);
}

}  // namespace kerneq::ptx
