// The further operands of a sparse or a block-scaled product, and which lane holds which part of them (PTX ISA, "Sparse
// matrix storage" and "Block Scaling for mma.sync").
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "exec/instructions/decoder.h"

namespace kerneq::exec {

/// Half of each row of A is stored. Each *chunk* of a row has four places, and a nibble of metadata that names the two
/// that are stored. A place holds an element of 8 or 16 bits, two of 4 bits, or half a tf32.
class Sparsity {
 public:
  /// Takes `.sp` or `.sp::ordered_metadata`. The metadata is at `position`, and its selector next. A whole row has
  /// `depth` elements of `type`.
  [[nodiscard]] static std::optional<Sparsity> take(Decoder& d, std::size_t position, OperandType type, unsigned depth);

  /// For one of a warp's 16 rows: of each line of B, the elements that those in `stored` are multiplied by. Both hold
  /// values of the widths given. Where the metadata has no meaning, it marks `stored`.
  [[nodiscard]] std::vector<Value> partners(Cta& cta, std::span<const Strand> lanes, unsigned row,
                                            std::span<Value> stored, unsigned stored_width, std::span<const Value> b,
                                            unsigned b_width) const;

 private:
  [[nodiscard]] Value nibble(Cta& cta, std::span<const Strand> lanes, unsigned row, unsigned chunk) const;
  [[nodiscard]] term::TermId is_invalid(Values& values, const Value& nibble) const;

  Slot metadata_;
  unsigned first_lane_ = 0;  ///< of a quad, that gives metadata
  unsigned element_bits_ = 0;
  bool is_ordered_ = false;
};

/// The scales of A or of B.
struct BlockScales {
  /// The bytes are at `position`, and `{byte, thread}` next.
  BlockScales(Decoder& d, std::size_t position, bool of_a, unsigned per_line, Type format);

  /// Line after line.
  [[nodiscard]] std::vector<Value> gather(Cta& cta, const Warp& warp) const;

  Slot bytes;
  Slot first_byte;
  Slot thread;
  bool of_a;
  unsigned per_line;
  Type format;
};

}  // namespace kerneq::exec
