#include "listing.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>

#include <map>

#include "ptx/instruction.h"
#include "ptx/module.h"

namespace kerneq::python {
namespace {

namespace nb = nanobind;
using OperandKind = ptx::Operand::Kind;

ptx::Operand operand_of(nb::handle given, std::size_t position) {
  const auto form = nb::cast<std::string_view>(given[0]);
  const auto number = static_cast<std::int64_t>(PyLong_AsUnsignedLongLongMask(nb::object(given[1]).ptr()));
  ptx::Operand reg = ptx::register_operand(static_cast<ptx::RegisterId>(number));
  if (form == "register") return reg;
  if (form == "integer") return ptx::integer_operand(number);
  if (form == "f32") return {.kind = OperandKind::float32, .value = number};
  if (form == "f64") return {.kind = OperandKind::float64, .value = number};
  if (form == "memory") return ptx::compound_operand(OperandKind::address, {reg});
  if (form == "parameter")
    return ptx::compound_operand(OperandKind::address, {ptx::variable_operand(static_cast<ptx::VariableId>(number))});
  if (form == "back") return ptx::label_operand(position - number);
  return ptx::special_operand(form == "ctaid" ? "%ctaid.x" : "%tid.x");
}

/// Declares the function, and gives the operands of a call of it.
std::vector<ptx::Operand> call_of(ptx::Module& module, const ptx::Function& caller, const std::string& name,
                                  const std::vector<ptx::Operand>& operands) {
  if (module.function_named.emplace(name, module.functions.size()).second) {
    ptx::Function& declared = module.functions.emplace_back(ptx::Function{.symbol = name});
    for (const ptx::Operand& operand : operands) {
      auto& formals = declared.results.empty() ? declared.results : declared.parameters;
      formals.push_back(ptx::register_operand(static_cast<ptx::RegisterId>(declared.registers.size())));
      declared.registers.push_back(caller.registers.at(ptx::index(operand.reg)));
    }
  }
  return {ptx::compound_operand(OperandKind::list, {operands.at(0)}), ptx::function_operand(name),
          ptx::compound_operand(OperandKind::list, {operands.begin() + 1, operands.end()})};
}

ptx::Instruction instruction_of(ptx::Module& module, const ptx::Function& entry, nb::handle given) {
  auto opcode = nb::cast<std::string_view>(given[0]);
  std::vector<ptx::Operand> operands;
  for (const nb::handle operand : given[1]) operands.push_back(operand_of(operand, entry.code.size()));
  if (opcode.starts_with("call.")) {
    operands = call_of(module, entry, std::string(opcode.substr(opcode.find('.') + 1)), operands);
    opcode = "call.uni";
  }
  ptx::Instruction made = ptx::make_instruction(opcode, std::move(operands), nb::cast<std::uint32_t>(given[3]));
  if (const auto guard = nb::cast<std::optional<std::uint32_t>>(given[2]))
    made.guard = ptx::register_operand(static_cast<ptx::RegisterId>(*guard));
  return made;
}

ptx::Module module_of(nb::handle listing, const Launch& launch) {
  constexpr unsigned kTarget = 90;
  ptx::Module module{.name = launch.source, .target = kTarget};
  ptx::Function entry{.symbol = launch.kernel, .is_entry = true};
  for (std::uint32_t i = 0, count = nb::cast<std::uint32_t>(listing.attr("pointers")); i < count; ++i) {
    const std::string name = "pointer" + std::to_string(i);
    module.variables.push_back({{.name = name,
                                 .space = ptx::Space::parameter,
                                 .bytes = 8,
                                 .alignment = 8,
                                 .type = ptx::bit_type(64),
                                 .symbol = name}});
    entry.parameters.push_back(ptx::variable_operand(static_cast<ptx::VariableId>(i)));
  }
  for (const nb::handle kind : listing.attr("registers")) {
    entry.registers.push_back({"%r" + std::to_string(entry.registers.size()),
                               ptx::type_named(nb::cast<std::string_view>(kind)).value().total_width()});
  }
  for (const nb::handle line : listing.attr("lines")) {
    const auto file = nb::cast<nb::bytes>(line.attr("file").attr("encode")("utf-8", "surrogateescape"));
    module.lines.push_back({{std::string(file.c_str(), file.size()), nb::cast<int>(line.attr("number"))}});
  }
  for (const nb::handle each : listing.attr("code")) entry.code.push_back(instruction_of(module, entry, each));
  module.function_named.emplace(entry.symbol, module.functions.size());
  module.functions.push_back(std::move(entry));
  return module;
}

}  // namespace

void use_listings(Spec& spec, const nb::dict& listings) {
  std::map<std::string, std::shared_ptr<const ptx::Module>> modules;
  for (std::vector<Launch>* side : {&spec.reference, &spec.candidate}) {
    for (Launch& launch : *side) {
      const std::string name = launch.source.filename();
      if (!listings.contains(name.c_str())) continue;
      std::shared_ptr<const ptx::Module>& module = modules[name];
      if (!module) module = std::make_shared<const ptx::Module>(module_of(listings[name.c_str()], launch));
      launch.module = module;
    }
  }
}

}  // namespace kerneq::python
