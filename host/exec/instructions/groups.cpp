#include "exec/instructions/groups.h"

#include <algorithm>

#include "exec/cta/wide_tiles.h"
#include "exec/instructions/access.h"
#include "exec/machine/memory.h"
#include "exec/protocol/protocol.h"
#include "exec/protocol/provenance.h"

namespace kerneq::exec {
namespace {

constexpr std::string_view kWorkspaceHigh = "%envreg1";
constexpr std::string_view kWorkspaceLow = "%envreg2";
constexpr std::string_view kScratchOffset = "%reserved_smem_offset_1";
/// Of both, each in its space. It is below every allocation.
constexpr std::uint32_t kReservedAddress = 64;
constexpr std::int64_t kGridBarrierOffset = 4;

/// The operand that is an address in one of the registers.
std::optional<std::size_t> address_in(const ptx::Instruction& instruction, const std::vector<bool>& registers) {
  for (std::size_t i = 0; i < instruction.operands.size() && !registers.empty(); ++i) {
    const ptx::Operand& operand = instruction.operands[i];
    if (operand.kind != ptx::Operand::Kind::address || operand.elements.empty()) continue;
    const ptx::Operand& base = operand.elements.front();
    if (base.kind == ptx::Operand::Kind::reg && registers[ptx::index(base.reg)]) return i;
  }
  return std::nullopt;
}

/// From the start of the reserved memory. The access must lie from `begin` to `end`.
std::int64_t reserved_offset(Cta& cta, Strand strand, const Address& address, std::int64_t begin, std::int64_t end) {
  const std::uint64_t base = cta.number_in(strand, address.base, "an address in the memory of cooperative groups");
  const auto offset = static_cast<std::int64_t>(base & ~window(Space::shared)) + address.offset - kReservedAddress;
  if (offset < begin || offset + address.bytes > end || offset % address.bytes != 0)
    cta.give_up(strand, "an access to reserved memory that cooperative groups would not make");
  return offset;
}

/// The machine runs the library's own loop, on a word of its device.
std::uint32_t* word_on_machine(Cta& cta) {
  MachineMemory* machine = cta.memory.machine();
  return machine != nullptr ? &machine->device().grid_barriers[cta.launch] : nullptr;
}

GridBarrier& grid_barrier_of(Cta& cta, Strand strand, const Address& address) {
  reserved_offset(cta, strand, address, kGridBarrierOffset, kGridBarrierOffset + 4);
  if (cta.cluster.size > 1 || cta.cluster.batch > 1)
    cta.give_up(strand, "a barrier of the grid in a launch that has clusters of several CTAs, or cancels some");
  if (cta.protocol == nullptr) cta.give_up(strand, "a barrier of the grid before griddepcontrol.wait");
  return cta.protocol->grid_barrier;
}

/// Each CTA adds to the word, so that its top bit flips with the last, and polls for that.
void decode_grid_barrier(Decoder& d) {
  constexpr std::uint32_t kFlipped = 0x80000000;
  d.require(Modifier::gpu, kWord);
  const Address address = d.address(1, d.take_space(), 4, AccessKind::atomic);
  if (d.instruction.opcode == Opcode::atom) {
    d.require(Modifier::add, Modifier::release);
    return d.result(d.emit.compute(32, [address, step = d.source(2, kWord)](Cta& cta, Strands strands, Slot out) {
      for (const Strand strand : strands) {
        std::uint32_t* word = word_on_machine(cta);
        cta.registers.set(out, strand, {word != nullptr ? *word : 0});
        if (word == nullptr) {
          grid_barrier_of(cta, strand, address).arrive(strand);
        } else {
          *word += cta.number_in(strand, step, "an arrival at the barrier of the grid");
          ++cta.memory.machine()->device().changes;
        }
      }
    }));
  }
  if (d.instruction.opcode != Opcode::ld) throw NotModelled{};
  d.require(Modifier::acquire);
  for_each_strand(d.emit, [address](Cta& cta, Strand strand) {
    if (word_on_machine(cta) == nullptr) grid_barrier_of(cta, strand, address).wait(strand);
  });
  d.emit.add(action::Wait{[](Cta& cta, Strand strand) {
    return word_on_machine(cta) != nullptr || cta.protocol->grid_barrier.lets_pass(strand);
  }});
  d.result(d.emit.compute(32, [](Cta& cta, Strands strands, Slot out) {
    const std::uint32_t* word = word_on_machine(cta);
    for (const Strand strand : strands) cta.registers.set(out, strand, {word != nullptr ? *word : kFlipped});
  }));
}

WideTiles& tiles_of(Cta& cta) {
  if (!cta.wide_tiles) cta.wide_tiles = std::make_shared<WideTiles>(cta, cta.cluster.stride);
  return *cta.wide_tiles;
}

unsigned barrier_number(Cta& cta, Strand strand, const Address& address) {
  return reserved_offset(cta, strand, address, 0, std::int64_t{4} * WideTiles::kBarriers) / 4;
}

void decode_tile_barrier(Decoder& d, std::size_t position) {
  d.require(Modifier::cta);
  take_ordering(d);
  if (d.take_type().integer_width() != 32) throw NotModelled{};
  const Address address = d.address(position, d.take_space(), 4, AccessKind::atomic);
  if (d.instruction.opcode == Opcode::ld) {
    d.emit.add(action::Wait{[address](Cta& cta, Strand strand) {
      return tiles_of(cta).may_poll(strand, barrier_number(cta, strand, address));
    }});
    return d.result(d.emit.compute(32, [address](Cta& cta, Strands strands, Slot out) {
      for (const Strand strand : strands)
        cta.registers.set(out, strand, {tiles_of(cta).poll(strand, barrier_number(cta, strand, address))});
    }));
  }
  const bool has_result = d.instruction.opcode == Opcode::atom;
  const bool clears = !has_result && d.take(Modifier::and_);
  if (!clears) d.require(Modifier::or_);
  const Slot old =
      d.emit.compute(32, [=, operand = d.source(position + 1, kWord)](Cta& cta, Strands strands, Slot out) {
        for (const Strand strand : strands) {
          const unsigned barrier = barrier_number(cta, strand, address);
          const auto bits = static_cast<std::uint32_t>(cta.number_in(strand, operand, "the warps of a tile"));
          if (clears) tiles_of(cta).clear(strand, barrier, bits);
          cta.registers.set(out, strand, {clears ? 0 : tiles_of(cta).arrive(strand, barrier, bits, !has_result)});
        }
      });
  if (has_result) d.result(old);
}

void decode_tile_slot(Decoder& d, std::size_t position) {
  const bool is_load = d.instruction.opcode == Opcode::ld;
  if (!is_load && d.instruction.opcode != Opcode::st) throw NotModelled{};
  const unsigned count = d.take_vector_size();
  const OperandType type = d.take_type();
  Address address = d.address(position, d.take_space(), type.total_width() / 8, AccessKind::read);
  for (const ptx::Operand& element : d.elements(is_load ? 0 : 1, count)) {
    const auto offset = [address](Cta& cta, Strand strand) {
      return reserved_offset(cta, strand, address, WideTiles::kFirstSlot, WideTiles::kBytes);
    };
    if (is_load) {
      const auto load = [=](Cta& cta, Strands strands, Slot out) {
        for (const Strand strand : strands)
          cta.registers.set(out, strand, tiles_of(cta).load(strand, offset(cta, strand), address.bytes));
      };
      d.result(element, d.emit.compute(type.total_width(), load), type.is_signed());
    } else {
      for_each_strand(d.emit, [=, value = d.source(element, type)](Cta& cta, Strand strand) {
        tiles_of(cta).store(strand, offset(cta, strand), address.bytes, cta.registers[value][strand]);
      });
    }
    address.offset += address.bytes;
  }
}

}  // namespace

bool has_grid_barrier(const ptx::Kernel& kernel) {
  const std::vector<bool> registers = addresses_from(kernel, {kWorkspaceHigh, kWorkspaceLow});
  return std::ranges::any_of(kernel.code, [&](const auto& each) { return address_in(each, registers).has_value(); });
}

CooperativeGroups::CooperativeGroups(const ptx::Kernel& kernel)
    : into_workspace_(addresses_from(kernel, {kWorkspaceHigh, kWorkspaceLow})),
      into_scratch_(addresses_from(kernel, {kScratchOffset})) {}

bool CooperativeGroups::decode(Decoder& d) const {
  const ptx::Instruction& instruction = d.instruction;
  if (into_workspace_.empty() && into_scratch_.empty()) return false;
  if (instruction.opcode == Opcode::trap && !into_workspace_.empty() && !d.launch.cooperative)
    throw NotModelled{"a trap, such as that of grid.sync() in a launch that is not cooperative,"};
  if (instruction.opcode == Opcode::mov && d.operand_count() == 2 && d.operand(1).kind == ptx::Operand::Kind::special) {
    const std::string& name = d.operand(1).name;
    const bool is_workspace = !into_workspace_.empty() && (name == kWorkspaceHigh || name == kWorkspaceLow);
    if (!is_workspace && (into_scratch_.empty() || name != kScratchOffset)) return false;
    const bool is_zero = is_workspace && (name == kWorkspaceHigh || !d.launch.cooperative);
    d.result(d.emit.constant(d.take_type().width, is_zero ? 0 : kReservedAddress));
  } else if (address_in(instruction, into_workspace_)) {
    decode_grid_barrier(d);
  } else if (const auto position = address_in(instruction, into_scratch_)) {
    (instruction.has(Modifier::cta) ? decode_tile_barrier : decode_tile_slot)(d, *position);
  } else {
    return false;
  }
  return true;
}

}  // namespace kerneq::exec
