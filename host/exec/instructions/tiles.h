// Which elements a tensor copy moves, and where to (PTX ISA, "Tensors", "Tiled Mode").
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/tensor_map.h"
#include "exec/instructions/asynchronous.h"

namespace kerneq::exec {

/// The two ends of a bulk copy. Offsets are in bytes.
struct Tile {
  Pointee global;
  Pointee shared;
  Type type = Type::u8;  ///< of an element
  std::vector<std::int64_t> global_offsets;
  std::vector<std::int64_t> shared_offsets;  ///< of the same elements
  std::vector<std::int64_t> outside;         ///< in shared memory, of those that are not in the tensor
  Value fill;                                ///< for those

  [[nodiscard]] std::uint64_t bytes() const { return (shared_offsets.size() + outside.size()) * byte_size(type); }
};

/// The operand `[map, {coordinates}]`.
struct TileOperand {
  Address map;
  std::vector<Slot> coordinates;
};

/// Guards that every instance has the same elements inside the tensor.
[[nodiscard]] Tile find_tile(Cta& cta, Strand strand, const TileOperand& operand, const Pointee& shared, bool is_store);

}  // namespace kerneq::exec
