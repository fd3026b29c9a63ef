#include "check/unset_register.h"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/source_lines.h"
#include "check/sites.h"
#include "ptx/link/accesses.h"

namespace kerneq {
namespace {

/// The left side of the line's only assignment outside parentheses, or else nothing.
std::string_view assigned_in(std::string_view line) {
  line = line.substr(0, line.find("//"));
  const auto is_one_of = [](char letter, std::string_view set) { return set.find(letter) != std::string_view::npos; };
  std::vector<std::size_t> signs;
  int depth = 0;
  for (std::size_t at = 1; at < line.size(); ++at) {
    depth += static_cast<int>(is_one_of(line[at - 1], "([")) - static_cast<int>(is_one_of(line[at - 1], ")]"));
    if (line[at] == '=' && depth == 0 && !is_one_of(line[at - 1], "=!<>") && !line.substr(at).starts_with("=="))
      signs.push_back(at);
  }
  if (signs.size() != 1) return {};
  line = line.substr(0, line.find_last_not_of(" \t+-*/%&|^", signs[0] - 1) + 1);
  std::size_t start = line.size();
  for (depth = 0; start > 0; --start) {
    const char letter = line[start - 1];
    if (depth == 0 && !absl::ascii_isalnum(letter) && !is_one_of(letter, "_.]")) break;
    depth += static_cast<int>(letter == ']') - static_cast<int>(letter == '[');
  }
  // What follows `->` or `*` is not the whole name.
  return start > 0 && is_one_of(line[start - 1], ">*") ? std::string_view() : line.substr(start);
}

class RegisterTrace {
 public:
  RegisterTrace(const ptx::Kernel& kernel, ptx::RegisterId unset) : kernel_(kernel), accesses_(kernel.code) {
    // Where paths meet, a compiler copies the variable from one register to the next.
    std::set<ptx::RegisterId> holders{unset};
    std::set<ptx::RegisterId> derived{unset};
    for (std::uint32_t at = 0; at < kernel.code.size(); ++at) {
      const ptx::Instruction& instruction = kernel.code[at];
      if (instruction.opcode == ptx::Opcode::mov && meets(accesses_.reads(at), holders))
        holders.insert(accesses_.writes(at).begin(), accesses_.writes(at).end());
      else if (!first_use && meets(accesses_.reads(at), holders))
        first_use = instruction.location;
      if (!meets(accesses_.reads(at), derived)) continue;
      derived.insert(accesses_.writes(at).begin(), accesses_.writes(at).end());
      if (instruction.is_any({ptx::Opcode::st, ptx::Opcode::red, ptx::Opcode::atom, ptx::Opcode::stmatrix}))
        stores.push_back(instruction.location);
    }
    for (std::uint32_t at = 0; at < kernel.code.size() && !assignment; ++at) {
      const bool is_copy = kernel.code[at].opcode == ptx::Opcode::mov && meets(accesses_.reads(at), holders);
      if (!is_copy && meets(accesses_.writes(at), holders)) assignment = kernel.code[at].location;
    }
  }

  /// The line of the assignment in the variable's own function: the innermost one that the first use is in too.
  [[nodiscard]] const Location& assigning_line() const {
    const std::vector<std::uint32_t> own = chain_of(kernel_, *assignment);
    const std::vector<std::uint32_t> use = chain_of(kernel_, first_use.value_or(*assignment));
    const auto parting = std::mismatch(own.rbegin(), own.rend(), use.rbegin(), use.rend()).first;
    return kernel_.locations[parting != own.rend() ? *parting : own.front()];
  }

  // Each is a location.
  std::optional<std::uint32_t> assignment;
  std::optional<std::uint32_t> first_use;
  std::vector<std::uint32_t> stores;  ///< of the register, and of what is computed from it

 private:
  static bool meets(std::span<const ptx::RegisterId> some, const std::set<ptx::RegisterId>& others) {
    return std::ranges::any_of(some, [&](ptx::RegisterId id) { return others.contains(id); });
  }

  const ptx::Kernel& kernel_;
  ptx::Accesses accesses_;
};

}  // namespace

std::optional<UnsetRegister> describe_register(const exec::Plan& plan, std::uint32_t slot,
                                               std::optional<std::uint32_t> use) {
  const ptx::Kernel& kernel = *plan.kernel;
  const auto register_of = [&](ptx::RegisterId id) -> auto& { return kernel.registers[static_cast<std::size_t>(id)]; };
  const std::vector<ptx::RegisterId> live = kernel.live_at(0);
  const auto id = std::ranges::find_if(live, [&](ptx::RegisterId each) { return register_of(each).slot == slot; });
  if (id == live.end()) return std::nullopt;

  const std::string& name = register_of(*id).name;
  const RegisterTrace trace(kernel, *id);
  UnsetRegister unset{"the register " + name, fmt::format("{} is never assigned", name)};
  if (trace.assignment) {
    const Location& where = trace.assigning_line();
    const std::string text = line_of(plan.launch.source.parent_path() / where.file, where.line);
    const std::string_view variable = assigned_in(text);
    if (!variable.empty()) unset.name = fmt::format("{}, in {}", variable, unset.name);
    unset.origin =
        fmt::format("{} is used before its assignment at {} has run", variable.empty() ? name : variable, brief(where));
  } else if (trace.first_use) {
    unset.origin += fmt::format(", and is first used at {}", brief(kernel.locations[*trace.first_use]));
  }
  // It has gone through memory on its way.
  if (!trace.stores.empty() && std::ranges::count(trace.stores, use) == 0)
    unset.origin += fmt::format(", and is stored at {}", brief(kernel.locations[trace.stores.front()]));
  return unset;
}

}  // namespace kerneq
