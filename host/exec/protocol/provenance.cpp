#include "exec/protocol/provenance.h"

#include <algorithm>

#include "ptx/instruction.h"
#include "ptx/link/accesses.h"

namespace kerneq::exec {

std::vector<std::uint32_t> loads_behind(const ptx::Kernel& kernel, const ptx::Operand& operand, By by) {
  const ptx::Accesses accesses(kernel.code);
  std::vector<std::vector<std::uint32_t>> writers(kernel.registers.size());
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    for (const ptx::RegisterId id : accesses.writes(position)) writers[ptx::index(id)].push_back(position);
  }
  std::vector<std::uint32_t> loads;
  std::vector<ptx::RegisterId> pending;
  ptx::for_each_register(operand, [&](ptx::RegisterId id) { pending.push_back(id); });
  while (!pending.empty()) {
    const std::vector<std::uint32_t> positions = std::exchange(writers[ptx::index(pending.back())], {});
    pending.pop_back();
    for (const std::uint32_t position : positions) {
      const ptx::Instruction& writer = kernel.code[position];
      if (writer.opcode == ptx::Opcode::ld && writer.space() != ptx::Space::parameter) loads.push_back(position);
      if (by == By::copies ? writer.opcode == ptx::Opcode::mov : ptx::is_pure(writer))
        std::ranges::copy(accesses.reads(position), std::back_inserter(pending));
    }
  }
  std::ranges::sort(loads);
  loads.erase(std::unique(loads.begin(), loads.end()), loads.end());
  return loads;
}

std::vector<bool> addresses_from(const ptx::Kernel& kernel, std::initializer_list<std::string_view> specials) {
  std::vector<bool> derived(kernel.registers.size());
  const auto is_derived = [&](const ptx::Operand& whole) {
    bool found = false;
    ptx::for_each_part(whole, [&](const ptx::Operand& part) {
      found |= part.kind == ptx::Operand::Kind::reg
                   ? derived[ptx::index(part.reg)]
                   : part.kind == ptx::Operand::Kind::special && std::ranges::count(specials, part.name) != 0;
    });
    return found && whole.kind != ptx::Operand::Kind::address;
  };
  bool has_any = false;
  for (bool grows = true; std::exchange(grows, false);) {
    for (const ptx::Instruction& instruction : kernel.code) {
      if (instruction.opcode == ptx::Opcode::setp || std::ranges::none_of(instruction.operands, is_derived)) continue;
      if (!ptx::is_pure(instruction)) return {};
      ptx::for_each_register(instruction.operands[0], [&](ptx::RegisterId id) {
        grows |= !derived[ptx::index(id)];
        derived[ptx::index(id)] = has_any = true;
      });
    }
  }
  return has_any ? derived : std::vector<bool>();
}

}  // namespace kerneq::exec
