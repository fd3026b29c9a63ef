// All that one turn of a loop hands to the next: the live registers, and what shared and local memory hold.
#pragma once

#include <span>
#include <vector>

#include "exec/cta/cta.h"

namespace kerneq::exec {

class Snapshot {
 public:
  /// `slots` and `strands` must outlive it. Memory is left out for a loop that does not write it.
  Snapshot(Cta& cta, std::span<const Slot> slots, Strands strands, bool with_memory);

  /// Registers first, slot by slot.
  std::vector<Value> values;

  [[nodiscard]] bool is_register(std::size_t place) const { return place < registers(); }
  /// Of a register: its position among the slots.
  [[nodiscard]] std::size_t slot(std::size_t place) const { return place / strands_.size(); }
  [[nodiscard]] unsigned width(std::size_t place) const {
    return is_register(place) ? slots_[slot(place)].width : cells_[place - registers()].width;
  }

  /// Whether the two differ only in their values: the same writes are under way, and are as far along.
  [[nodiscard]] bool is_like(const Snapshot& other) const { return cells_ == other.cells_; }
  /// For each value, what an earlier snapshot had in its place, or null.
  [[nodiscard]] std::vector<const Value*> in(const Snapshot& earlier) const;

  /// Gives the CTA the values. It must not have moved since the snapshot was taken.
  void put_back(Cta& cta) const;

 private:
  /// A value in memory, which may be that of a write that is not yet settled.
  struct Cell {
    std::uint64_t address = 0;  ///< the allocation and the granule
    term::TermId written;
    Path path = Path::always;
    Agent agent = 0;
    std::uint32_t groups_since = 0;  ///< that a copy's thread has committed
    Update update;
    std::uint8_t width = 0;

    bool operator==(const Cell&) const = default;
  };

  [[nodiscard]] std::size_t registers() const { return slots_.size() * strands_.size(); }

  std::span<const Slot> slots_;
  Strands strands_;
  bool with_memory_;
  std::vector<Cell> cells_;
};

}  // namespace kerneq::exec
