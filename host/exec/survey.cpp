#include "exec/survey.h"

#include <algorithm>

#include "exec/cta/cta.h"

namespace kerneq::exec {
namespace {

constexpr std::int64_t kLargestTile = std::int64_t{1} << 20;
constexpr std::size_t kMostGuards = 64;

}  // namespace

void Survey::look_at(const ptx::Kernel& kernel, const Launch& launch) {
  for (const std::uint32_t extent : launch.block) {
    if (extent > 1) sizes_.blocks.insert(extent);
  }
  for (const ptx::Instruction& instruction : kernel.code) look_at(instruction);
}

void Survey::look_at(const ptx::Instruction& instruction) {
  const Opcode opcode = instruction.opcode;
  if (instruction.is_any({Opcode::ld, Opcode::st}) && instruction.vector_size() > 1)
    sizes_.vectors.insert(instruction.vector_size());
  if (opcode == Opcode::shfl) sizes_.tiles.insert(32);
  const unsigned width = instruction.type().integer_width();
  if (width < 32 || instruction.operands.size() < 3 || instruction.operands[2].kind != ptx::Operand::Kind::integer)
    return;
  const std::int64_t number = sign_extend(static_cast<std::uint64_t>(instruction.operands[2].value), width);
  std::int64_t tile = 0;
  if (opcode == Opcode::shl || opcode == Opcode::shr) {
    tile = std::int64_t{1} << (number & 31);
  } else if (opcode == Opcode::and_) {
    const auto mask = static_cast<std::uint64_t>(number);
    tile = static_cast<std::int64_t>((mask & 1U) != 0 ? mask + 1 : mask & -mask);
  } else if (instruction.is_any({Opcode::div, Opcode::rem, Opcode::mul, Opcode::mad, Opcode::min})) {
    tile = number;
  } else if (opcode == Opcode::add && width == 32 && instruction.operands[0].reg == instruction.operands[1].reg) {
    tile = std::abs(number);
  } else if (opcode == Opcode::setp && number > 2) {
    sizes_.limits.insert(number);
  }
  if (tile > 1 && tile <= kLargestTile) sizes_.tiles.insert(tile);
}

void Survey::compared(std::int64_t watched, std::int64_t limit) {
  if (limit <= 1 || limit == watched || std::ranges::find(watched_, watched) == watched_.end()) return;
  const std::scoped_lock lock(mutex_);
  if (sizes_.guards.size() < kMostGuards) sizes_.guards.insert(limit);
}

Overlay Survey::watching(Overlay overlay) {
  overlay.before = [this, inner = std::move(overlay.before)](Decoder& d) {
    if (inner) inner(d);
    const unsigned width = d.instruction.type().integer_width();
    if (!d.instruction.is_any({Opcode::setp, Opcode::min}) || width < 32 || d.operand_count() < 3) return;
    const OperandType type{.width = width};
    const std::array slots{d.source(1, type), d.source(2, type)};
    // A loop's counter meets every value, so only an instruction's first time in the first CTA that runs it counts.
    const auto seen = std::make_shared<std::atomic<bool>>(false);
    d.emit.add(action::Compute{[this, slots, width, seen](Cta& cta, Strands strands, Slot /*out*/) {
      if (seen->exchange(true)) return;
      std::array<std::int64_t, 2> most{};
      for (std::size_t side = 0; side < 2; ++side) {
        for (const Strand strand : strands) {
          const Value value = cta.registers[slots.at(side)][strand];
          if (value.tag.kind != Kind::concrete) return;
          most.at(side) = std::max(most.at(side), sign_extend(value.bits, width));
        }
      }
      compared(most[0], most[1]);
      compared(most[1], most[0]);
    }});
  };
  return overlay;
}

void Survey::add_to(Sizes& sizes) const {
  for (const auto kind : {&Sizes::blocks, &Sizes::vectors, &Sizes::tiles, &Sizes::limits, &Sizes::guards})
    (sizes.*kind).insert((sizes_.*kind).begin(), (sizes_.*kind).end());
}

}  // namespace kerneq::exec
