#include "exec/loops/snapshot.h"

namespace kerneq::exec {
namespace {

/// Calls `visit(address, width, held)` on each `Content` and `Write` of shared and local memory.
template <class Visit>
void for_each_held(Cta& cta, Visit visit) {
  for (std::size_t i = cta.plan.layout.first_own(); i < cta.plan.layout.size(); ++i) {
    const Space space = cta.plan.layout[AllocationId(i)].space;
    if (space != Space::shared && space != Space::local) continue;
    Region& region = cta.memory.region(AllocationId(i));
    region.for_each([&](std::int64_t offset, Granule& granule) {
      const std::uint64_t address = i << 40U | static_cast<std::uint64_t>(offset);
      cta.memory.shadow().for_each_held(granule, [&](auto& held) { visit(address, 8 * region.granule_bytes(), held); });
    });
  }
}

}  // namespace

Snapshot::Snapshot(Cta& cta, std::span<const Slot> slots, Strands strands, bool with_memory)
    : slots_(slots), strands_(strands), with_memory_(with_memory) {
  values.reserve(registers());
  for (const Slot slot : slots) {
    const View view = cta.registers[slot];
    for (const Strand strand : strands) values.push_back(view[strand]);
  }
  if (!with_memory) return;
  for_each_held(cta, [&]<class Held>(std::uint64_t address, unsigned width, const Held& held) {
    values.push_back(held.value);
    Cell& cell =
        cells_.emplace_back(Cell{.address = address, .update = held.update, .width = static_cast<std::uint8_t>(width)});
    if constexpr (std::is_same_v<Held, Content>) {
      cell.written = held.written;
    } else {
      cell.path = held.path;
      cell.agent = held.agent;
      if (held.agent != held.site.thread) cell.groups_since = cta.copies.groups_since(held.site.thread, held.time);
    }
  });
}

std::vector<const Value*> Snapshot::in(const Snapshot& earlier) const {
  std::vector<const Value*> found(values.size());
  for (std::size_t place = 0; place < registers(); ++place) found[place] = &earlier.values[place];
  std::size_t other = 0;
  for (std::size_t own = 0; own < cells_.size(); ++own) {
    while (other < earlier.cells_.size() && earlier.cells_[other].address < cells_[own].address) ++other;
    if (other < earlier.cells_.size() && earlier.cells_[other] == cells_[own])
      found[registers() + own] = &earlier.values[registers() + other++];
  }
  return found;
}

void Snapshot::put_back(Cta& cta) const {
  const Value* next = values.data();
  for (const Slot slot : slots_) cta.registers.fill(slot, strands_, [&](Strand /*strand*/) { return *next++; });
  if (with_memory_)
    for_each_held(cta, [&](std::uint64_t /*address*/, unsigned /*width*/, auto& held) { held.value = *next++; });
}

}  // namespace kerneq::exec
