#include "capture/resources.h"

#include <fmt/core.h>

#include <set>

#include "capture/protocol.h"
#include "exec/plan.h"
#include "ptx/names.h"

namespace kerneq::capture {
namespace {

/// Of the arrays that a kernel, or anything that it calls, names.
std::uint64_t static_shared_bytes(const ptx::Module& module, const ptx::Function& entry) {
  std::set<ptx::VariableId> named;
  std::set<const ptx::Function*> seen{&entry};
  const auto visit = [&](const auto& self, const ptx::Operand& operand) -> void {
    if (operand.kind == ptx::Operand::Kind::variable) named.insert(operand.variable);
    for (const ptx::Operand& element : operand.elements) self(self, element);
    if (operand.kind != ptx::Operand::Kind::function) return;
    if (const auto callee = module.function_named.find(operand.name); callee != module.function_named.end()) {
      seen.insert(&module.functions[callee->second]);
    }
  };
  for (std::size_t known = 0; known != seen.size();) {
    known = seen.size();
    for (const ptx::Function* function : seen) {
      for (const ptx::Instruction& instruction : function->code) {
        for (const ptx::Operand& operand : instruction.operands) visit(visit, operand);
      }
    }
  }
  std::uint64_t bytes = 0;
  for (const ptx::VariableId id : named) {
    const ptx::Variable& variable = module.variables[static_cast<std::size_t>(id)].variable;
    if (variable.space == ptx::Space::shared && !variable.is_extern) bytes += variable.bytes;
  }
  return bytes;
}

}  // namespace

std::string describe_kernels(const ptx::Module& module, const Assemblies& assemblies) {
  std::uint64_t constant_bytes = 0;
  for (const ptx::ModuleVariable& declared : module.variables) {
    if (declared.variable.space == ptx::Space::constant) constant_bytes += declared.variable.bytes;
  }
  std::string job;
  for (std::size_t position = 0; position < module.functions.size(); ++position) {
    const ptx::Function& function = module.functions[position];
    if (!function.is_entry) continue;
    const Dim3 most = function.required_block.value_or(function.max_block.value_or(Dim3{1024, 1, 1}));
    const lower::Assembly assembly = assemblies.contains(&function) ? assemblies.at(&function) : lower::Assembly{};
    Record kernel{Verb::kernel,
                  {position, static_shared_bytes(module, function), exec::volume(most),
                   static_cast<std::uint64_t>(assembly.registers), static_cast<std::uint64_t>(assembly.local_bytes),
                   constant_bytes},
                  function.symbol};
    for (const ptx::Operand& parameter : function.parameters) {
      kernel.numbers.push_back(module.variables[static_cast<std::size_t>(parameter.variable)].variable.bytes);
    }
    job += serialized(kernel);
  }
  return job;
}

lower::Assembly assemble(const lower::Ptx& ptx, const ptx::Function& entry, std::string_view arch,
                         const Location& where, const Options& options, const Budget& budget) {
  const auto assembly = lower::ask_ptxas(ptx, entry.symbol, arch, lower::Depth::assemble, options, budget);
  const std::string name = ptx::function_name(entry.symbol);
  if (assembly && !assembly->refusal.empty())
    throw InputError(where, fmt::format("ptxas refuses {}: {}", name, assembly->refusal));
  if (!assembly || assembly->registers == 0)
    throw Undecided(fmt::format("{}: the host code asks about {}, which takes ptxas to answer", where.str(), name));
  return *assembly;
}

}  // namespace kerneq::capture
