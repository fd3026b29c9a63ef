#include "check/constants.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "base/types.h"
#include "capture/transfers.h"
#include "ptx/instruction.h"

namespace kerneq {
namespace {

bool is_unset(const ptx::Variable& variable) {
  return (variable.space == ptx::Space::constant || variable.space == ptx::Space::global) && variable.initial.empty();
}

/// For each declaration of the variable in C++ text, whether it has an initialiser.
void find_declarations(std::string_view text, const ptx::Variable& variable, std::set<bool>& initialised) {
  const std::string_view keyword = variable.space == ptx::Space::constant ? "__constant__" : "__device__";
  const std::string name = variable.name.substr(variable.name.rfind(':') + 1);
  const auto is_in_name = [](char c) { return absl::ascii_isalnum(static_cast<unsigned char>(c)) || c == '_'; };
  for (std::size_t at = text.find(keyword); at != std::string_view::npos; at = text.find(keyword, at + 1)) {
    const std::size_t end = text.find_first_of(";={", at);
    if (end == std::string_view::npos) return;
    std::string_view head = text.substr(at, std::min(end, text.find('[', at)) - at);
    head = head.substr(0, head.find_last_not_of(" \t\r\n") + 1);
    if (head.size() <= name.size() || !head.ends_with(name) || is_in_name(head[head.size() - name.size() - 1]))
      continue;
    initialised.insert(text[end] != ';' && text.substr(at, end - at).find_first_of(",(") == std::string_view::npos);
  }
}

/// Adds the types of the loads whose addresses may come from the variable. nvcc declares an array as bytes.
void add_load_types(const ptx::Kernel& kernel, ptx::VariableId variable, std::set<ptx::OperandType>& types) {
  std::set<ptx::RegisterId> pointers;
  const auto may_point = [&](const ptx::Operand& operand) {
    bool found = false;
    ptx::for_each_part(operand, [&](const ptx::Operand& part) {
      found |= part.kind == ptx::Operand::Kind::reg
                   ? pointers.contains(part.reg)
                   : part.kind == ptx::Operand::Kind::variable && part.variable == variable;
    });
    return found;
  };
  for (std::size_t known = ~std::size_t{0}; std::exchange(known, pointers.size()) != pointers.size();) {
    for (const ptx::Instruction& instruction : kernel.code) {
      const std::span operands(instruction.operands);
      if (operands.empty() || std::ranges::none_of(operands.subspan(1), may_point)) continue;
      if (instruction.opcode == ptx::Opcode::ld) {
        types.insert(instruction.type());
      } else if (operands[0].kind == ptx::Operand::Kind::reg) {
        pointers.insert(operands[0].reg);
      }
    }
  }
}

/// A float is finite, so bytes that are ever read as something else must be words, which hold any bits.
Type type_for(const std::set<ptx::OperandType>& loads, std::uint64_t bytes) {
  unsigned size = 8;
  for (const ptx::OperandType load : loads) size = std::clamp(load.total_width() / 8, 1U, size);
  while (bytes % size != 0) size /= 2;
  if (loads == std::set{ptx::float_type(Type::f32)} && size == 4) return Type::f32;
  if (loads == std::set{ptx::float_type(Type::f64)} && size == 8) return Type::f64;
  return capture::unsigned_type(size);
}

std::shared_ptr<const ptx::Kernel> with_global_constants(const ptx::Kernel& original) {
  auto kernel = std::make_shared<ptx::Kernel>(original);
  for (ptx::Variable& variable : kernel->variables) {
    if (variable.space == ptx::Space::constant) variable.space = ptx::Space::global;
  }
  for (ptx::Instruction& instruction : kernel->code) {
    if (instruction.opcode == ptx::Opcode::isspacep)
      throw Undecided("isspacep is not modelled beside constants that the host writes");
    std::ranges::replace(instruction.modifiers, ptx::Modifier::const_, ptx::Modifier::global);
  }
  return kernel;
}

class Constants {
 public:
  Constants(Kernels& kernels, std::span<const std::string> sources) : kernels_(kernels), sources_(sources) {}

  void bind(exec::Linked& linked) {
    bool has_any = false;
    for (std::size_t i = 0; i < linked.kernel->variables.size(); ++i) {
      const ptx::Variable& variable = linked.kernel->variables[i];
      if (variable.space != ptx::Space::constant) continue;
      if (is_unset(variable) && variable.bytes > 0 && !linked.variables.contains(variable.symbol)) {
        Constant& constant = constant_for(variable, linked.module);
        add_load_types(*linked.kernel, ptx::VariableId(i), constant.loads);
        linked.variables[variable.symbol] = constant.tensor;
        Tensor& tensor = kernels_.tensors[constant.tensor];
        tensor.type = type_for(constant.loads, variable.bytes);
        tensor.shape = {static_cast<std::int64_t>(variable.bytes / byte_size(tensor.type))};
      }
      has_any |= linked.variables.contains(variable.symbol);
    }
    if (has_any) linked.kernel = with_global_constants(*linked.kernel);
  }

 private:
  struct Constant {
    std::string name;
    std::uint64_t bytes = 0;
    std::size_t tensor = 0;
    std::map<std::size_t, std::string> symbols;  ///< by module
    std::set<ptx::OperandType> loads;
  };

  /// Modules share a constant of one name and size. A difference that shows so is real, but a pass may not be.
  Constant& constant_for(const ptx::Variable& variable, std::size_t module) {
    auto found = std::ranges::find_if(constants_, [&](const Constant& known) {
      const auto own = known.symbols.find(module);
      if (own != known.symbols.end()) return own->second == variable.symbol;
      return known.name == variable.name && known.bytes == variable.bytes;
    });
    if (found == constants_.end()) {
      found = constants_.insert(found, {variable.name, variable.bytes, kernels_.tensors.size()});
      std::string name = variable.name;
      while (std::ranges::count(kernels_.tensors, name, &Tensor::name) > 0) name += '\'';
      kernels_.tensors.push_back({.name = name});
    }
    found->symbols[module] = variable.symbol;
    if (sources_[found->symbols.begin()->first] != sources_[found->symbols.rbegin()->first]) {
      kernels_.doubt = fmt::format(
          "two sources each have a __constant__ {}, and nothing in the check file makes them equal; fill them in host "
          "functions",
          variable.name);
    }
    return *found;
  }

  Kernels& kernels_;
  std::span<const std::string> sources_;
  std::vector<Constant> constants_;
};

}  // namespace

void restore_zero_initialisers(ptx::Kernel& kernel, std::span<const std::string> files) {
  for (ptx::Variable& variable : kernel.variables) {
    if (!is_unset(variable) || variable.bytes == 0) continue;
    // The preprocessor may have left out any one declaration, so all must agree.
    std::set<bool> initialised;
    for (const std::string& file : files) {
      if (std::error_code error; std::filesystem::is_regular_file(file, error))
        find_declarations(read_file(file, lower::kMaxSourceBytes), variable, initialised);
    }
    if (initialised == std::set{true}) variable.initial = {0};
  }
}

void bind_constants(Kernels& kernels, std::span<const std::string> sources) {
  Constants constants(kernels, sources);
  for (Schedule* schedule : {&kernels.reference, &kernels.candidate}) {
    for (exec::Linked& linked : schedule->kernels) constants.bind(linked);
  }
}

}  // namespace kerneq
