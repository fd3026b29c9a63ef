#include "rounding/narrow.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>

#include "ptx/instruction.h"

namespace kerneq::rounding {
namespace {

using ptx::Modifier, ptx::Opcode;

/// The narrowest first.
constexpr std::array kNarrowFormats{Type::e5m2, Type::e4m3, Type::bf16, Type::f16};
/// Fewer roundings than this cannot lose a tenth of a sum whose addends have one sign, even in bf16.
constexpr int kLongChain = 16;

bool uses_tensor_cores(const ptx::Instruction& instruction) {
  return instruction.is_any({Opcode::mma, Opcode::wgmma}) || instruction.has(Modifier::mma);
}

bool adds_in_memory(const ptx::Instruction& instruction) {
  return instruction.is_any({Opcode::atom, Opcode::red, Opcode::cp}) && instruction.has(Modifier::add);
}

/// Counts the roundings to one format that each register has behind it, in no order of instructions. So a value that
/// goes round a loop gains more with each pass. Memory is followed where a store and a load spell one address alike.
class Chains {
 public:
  Chains(const ptx::Kernel& kernel, Type format)
      : code_(kernel.code), format_(format), counts_(kernel.registers.size()), last_writes_(kernel.registers.size()) {
    for (std::int64_t position = 0; position < std::ssize(code_); ++position) {
      const ptx::Instruction& instruction = code_[position];
      if (instruction.operands.empty()) continue;
      const ptx::Operand& first = instruction.operands.front();
      if (first.kind == Kind::label && first.value <= position) loops_.emplace_back(first.value, position);
      if (first.kind == Kind::reg) last_writes_[ptx::index(first.reg)] = position;
    }
  }

  [[nodiscard]] const ptx::Instruction* end_of_long_one() {
    while (std::exchange(has_grown_, false)) {
      for (std::int64_t position = 0; position < std::ssize(code_); ++position) {
        const bool rounds = narrow_result(code_[position]) == format_;
        if ((follow(position, rounds) >= kLongChain || adds_in_memory(code_[position])) && rounds)
          return &code_[position];
      }
    }
    return nullptr;
  }

 private:
  using Kind = ptx::Operand::Kind;
  struct Stored {
    int count = 0;
    std::int64_t position = 0;
  };

  Stored& stored_at(const ptx::Operand& address) {
    const ptx::Operand& base = address.elements.empty() ? address : address.elements.front();
    return stored_[{base.reg, base.variable, address.value}];
  }

  int loaded(const ptx::Operand& address, std::int64_t position) {
    const Stored& stored = stored_at(address);
    const bool has_register = !address.elements.empty() && address.elements.front().kind == Kind::reg;
    const std::int64_t set_at = has_register ? last_writes_[ptx::index(address.elements.front().reg)] : -1;
    const auto comes_round = [&](const auto& loop) {
      return set_at < loop.first && loop.first <= position && stored.position <= loop.second;
    };
    return stored.position < position || std::ranges::any_of(loops_, comes_round) ? stored.count : 0;
  }

  template <class Visit>
  void for_each_count(const ptx::Operand& operand, Visit visit) {
    if (operand.kind == Kind::address) return;
    ptx::for_each_register(operand, [&](ptx::RegisterId id) { visit(counts_[ptx::index(id)]); });
  }

  int follow(std::int64_t position, bool rounds) {
    const ptx::Instruction& instruction = code_[position];
    const std::vector<ptx::Operand>& operands = instruction.operands;
    const ptx::FirstOperand first = ptx::first_operand(instruction);
    const bool stores = instruction.opcode == Opcode::st;
    if (operands.size() < 2 || (first == ptx::FirstOperand::read && !stores)) return 0;
    int count = instruction.opcode == Opcode::ld ? loaded(operands[1], position) : 0;
    for (std::size_t i = first == ptx::FirstOperand::updated ? 0 : 1; i < operands.size(); ++i)
      for_each_count(operands[i], [&](int behind) { count = std::max(count, behind); });
    if (rounds) ++count;
    const auto raise = [&](int& behind) {
      has_grown_ |= count > behind;
      behind = std::max(behind, count);
    };
    for_each_count(operands[0], raise);
    if (stores) {
      Stored& stored = stored_at(operands[0]);
      if (count > stored.count) stored.position = position;
      raise(stored.count);
    }
    return count;
  }

  const std::vector<ptx::Instruction>& code_;
  Type format_;
  std::vector<int> counts_;
  std::vector<std::int64_t> last_writes_;
  std::vector<std::pair<std::int64_t, std::int64_t>> loops_;  ///< the first and last position of each
  absl::flat_hash_map<std::tuple<ptx::RegisterId, ptx::VariableId, std::int64_t>, Stored> stored_;
  bool has_grown_ = true;
};

void add_use(NarrowUse& use, const ptx::Kernel& kernel, int launches, bool is_last) {
  absl::flat_hash_map<Type, const ptx::Instruction*> last_roundings;
  bool has_arithmetic = false;
  for (const ptx::Instruction& instruction : kernel.code) {
    const std::optional<Type> format = narrow_result(instruction);
    if (format) last_roundings[*format] = &instruction;
    has_arithmetic |= format == Type::f16 && instruction.opcode != Opcode::cvt;
  }
  for (const Type format : kNarrowFormats) {
    if (!last_roundings.contains(format) ||
        (use.accumulator && precision(use.accumulator->format) <= precision(format)))
      continue;
    const ptx::Instruction* end =
        launches >= kLongChain ? last_roundings[format] : Chains(kernel, format).end_of_long_one();
    if (end != nullptr) use.accumulator = {format, kernel.locations[end->location]};
  }
  if (!last_roundings.contains(Type::f16)) return;
  use.rounds_to_f16 = true;
  use.computes_in_f16 |= has_arithmetic || !is_last || std::ranges::none_of(kernel.code, uses_tensor_cores);
}

}  // namespace

std::optional<Type> narrow_result(const ptx::Instruction& instruction) {
  if (!instruction.is_any({Opcode::add, Opcode::sub, Opcode::mul, Opcode::fma, Opcode::ex2, Opcode::cvt}) &&
      !uses_tensor_cores(instruction) && !adds_in_memory(instruction))
    return std::nullopt;
  // The result's type is named first.
  const ptx::OperandType type = instruction.types.empty() ? ptx::kWord : instruction.types.front();
  return type.is_float() && type.width <= 16 ? std::optional(type.format) : std::nullopt;
}

NarrowUse narrow_use(std::span<const exec::Linked> launches) {
  absl::flat_hash_map<const ptx::Kernel*, int> counts;
  for (const exec::Linked& launch : launches) ++counts[launch.kernel.get()];
  NarrowUse use;
  for (const exec::Linked& launch : launches) {
    if (const int count = std::exchange(counts[launch.kernel.get()], 0); count > 0)
      add_use(use, *launch.kernel, count, &launch == &launches.back());
  }
  return use;
}

}  // namespace kerneq::rounding
