#include "check/externs.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/suggest.h"
#include "exec/instructions/library.h"
#include "ptx/names.h"

namespace kerneq {
namespace {

/// By its symbol, or by a C++ name that only one such function has.
const ptx::Function& bodiless_function(const ptx::Module& module, const std::string& name, const Location& where) {
  std::vector<const ptx::Function*> found;
  std::vector<std::string> known;
  for (const ptx::Function& function : module.functions) {
    const std::string readable = ptx::function_name(function.symbol);
    if (function.code.empty()) known.push_back(readable);
    if (function.symbol == name || readable == name) found.push_back(&function);
  }
  if (found.empty()) {
    throw InputError(where, fmt::format("externs names \"{}\", and {} calls no such function{}", name, module.name,
                                        did_you_mean(name, known)));
  }
  if (found.size() > 1) {
    throw InputError(where, fmt::format("externs names \"{}\", which is overloaded; give a symbol, such as \"{}\"",
                                        name, found[0]->symbol));
  }
  if (!found[0]->code.empty()) throw InputError(where, fmt::format("externs names \"{}\", which has a body", name));
  return *found[0];
}

/// Whether the parameters and the result are as many, and as wide, as those of the library's function.
bool has_signature(const ptx::Module& module, const ptx::Function& function, const exec::LibraryCall& library) {
  const auto is_passed_as = [&](const ptx::Operand& operand, char letter) {
    const std::uint64_t bits = letter == 'f' && library.format == Type::f64 ? 64 : 32;
    if (operand.kind == ptx::Operand::Kind::reg) {
      return function.registers[static_cast<std::size_t>(operand.reg)].bits == bits;
    }
    return operand.kind == ptx::Operand::Kind::variable &&
           module.variables[static_cast<std::size_t>(operand.variable)].variable.bytes * 8 == bits;
  };
  return std::ranges::equal(function.results, std::string_view("f"), is_passed_as) &&
         std::ranges::equal(function.parameters, library.function->arguments, is_passed_as);
}

}  // namespace

std::vector<std::string> bind_externs(ptx::Kernel& kernel, const ptx::Module& module, const Launch& launch) {
  const Location where = launch.where_is("externs");
  std::map<std::string, std::string> library_symbols;
  std::vector<std::string> assumptions;
  for (const auto& [name, meaning] : launch.externs) {
    const ptx::Function& function = bodiless_function(module, name, where);
    const exec::LibraryCall library = exec::find_library_function("__nv_" + meaning);
    if (library.function == nullptr) {
      throw InputError(where, fmt::format("\"{}\" is no function of the maths library that is modelled, such as "
                                          "\"expf\" or \"pow\"",
                                          meaning));
    }
    if (!has_signature(module, function, library)) {
      throw InputError(where, fmt::format("\"{}\" cannot be {}: their parameters or results differ", name, meaning));
    }
    if (!library_symbols.emplace(function.symbol, "__nv_" + meaning).second) {
      throw InputError(where, fmt::format("externs names \"{}\" twice", function.symbol));
    }
    assumptions.push_back(fmt::format("{}, which has no body, is {}", name, meaning));
  }
  for (ptx::Instruction& instruction : kernel.code) {
    if (instruction.opcode != ptx::Opcode::call) continue;
    std::string& callee = instruction.operands.at(1).name;
    if (const auto found = library_symbols.find(callee); found != library_symbols.end()) callee = found->second;
  }
  return assumptions;
}

}  // namespace kerneq
