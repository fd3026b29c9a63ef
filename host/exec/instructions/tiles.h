// Which elements a tensor copy moves, and where to (PTX ISA, "Tensors").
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
  std::vector<std::int64_t> padding;         ///< in shared memory, after each group of packed values
  Value uninitialized;                       ///< for those

  [[nodiscard]] std::uint64_t bytes() const { return (shared_offsets.size() + outside.size()) * byte_size(type); }
};

/// The operand `[map, {coordinates}]`, and what says how to read it.
struct TileOperand {
  enum class Mode : std::uint8_t {
    tiled,
    four_rows,  ///< gather4 and scatter4, whose coordinates are a column and four rows
    im2col,     ///< a row of the tile is the channels of a pixel
  };

  Address map;
  std::vector<Slot> coordinates;
  Mode mode = Mode::tiled;
  std::vector<Slot> offsets;  ///< of an im2col load, in its filter
};

/// Takes the modifier of the mode, if there is one.
[[nodiscard]] TileOperand::Mode take_tile_mode(Decoder& d);
/// The map and its coordinates are at `position`, and the offsets of an im2col load at `of_offsets`.
[[nodiscard]] TileOperand tile_operand(Decoder& d, std::size_t position, unsigned rank, TileOperand::Mode mode,
                                       std::size_t of_offsets);

/// Guards that every instance has the same elements inside the tensor.
[[nodiscard]] Tile find_tile(Cta& cta, Strand strand, const TileOperand& operand, const Pointee& shared, bool is_store);

}  // namespace kerneq::exec
