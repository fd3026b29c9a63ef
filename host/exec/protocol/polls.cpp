#include "exec/protocol/polls.h"

#include <algorithm>

#include "exec/protocol/retries.h"
#include "ptx/instruction.h"
#include "ptx/link/accesses.h"

namespace kerneq::exec {
namespace {

using ptx::Modifier, ptx::Opcode;

bool is_volatile_load(const ptx::Instruction& instruction) {
  return instruction.opcode == Opcode::ld && instruction.has(Modifier::volatile_);
}

/// The guards that decide whether a loop goes on. Where something acquires, any guard may be the test of a flag.
std::vector<ptx::RegisterId> deciding_guards(std::span<const ptx::Instruction> code) {
  const bool acquires = std::ranges::any_of(code, [](const auto& each) { return ptx::Semantics(each).acquires; });
  std::vector<ptx::RegisterId> guards;
  for (std::int64_t last = 0; last < std::ssize(code); ++last) {
    if (const auto& guard = code[last].guard; guard && acquires) guards.push_back(guard->reg);
    const std::int64_t head = branch_target(code[last]).value_or(last + 1);
    for (std::int64_t at = head; at <= last; ++at) {
      const std::int64_t target = branch_target(code[at]).value_or(at + 1);
      const bool decides = target <= head || target > last || code[at].opcode == Opcode::exit;
      if (const auto& guard = code[at].guard; guard && decides) guards.push_back(guard->reg);
    }
  }
  return guards;
}

}  // namespace

absl::flat_hash_set<std::uint32_t> find_polls(const ptx::Kernel& kernel) {
  absl::flat_hash_set<std::uint32_t> polls;
  if (std::ranges::none_of(kernel.code, is_volatile_load)) return polls;
  const auto note = [&](std::uint32_t position) {
    if (is_volatile_load(kernel.code[position])) polls.insert(position);
  };
  // A compiler may peel the first attempt off its loop.
  for (const Retry& retry : find_retries(kernel)) note(retry.attempt);

  const ptx::Accesses accesses(kernel.code);
  std::vector<std::vector<std::uint32_t>> writers(kernel.registers.size());
  for (std::uint32_t position = 0; position < kernel.code.size(); ++position) {
    for (const ptx::RegisterId id : accesses.writes(position)) writers[ptx::index(id)].push_back(position);
  }
  for (std::vector<ptx::RegisterId> pending = deciding_guards(kernel.code); !pending.empty();) {
    const std::vector<std::uint32_t> positions = std::exchange(writers[ptx::index(pending.back())], {});
    pending.pop_back();
    for (const std::uint32_t position : positions) {
      note(position);
      std::ranges::copy(accesses.reads(position), std::back_inserter(pending));
    }
  }
  return polls;
}

}  // namespace kerneq::exec
