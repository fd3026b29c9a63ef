// Finds the cells of `out` tensors that a program may leave unwritten.
//
// The cost follows the bands of a tensor and not its size, unless whether a cell is written depends on the input.
#pragma once

#include <vector>

#include "reduce/shapes.h"

namespace kerneq {

struct Omission {
  std::size_t tensor = 0;
  exec::Span span;  ///< starts at the cell, and has no source if nothing ever writes it
};

/// Stretches of `width` cells, one every `pitch` cells from the first on.
struct WrittenRows {
  std::int64_t width = 0;
  std::int64_t count = 1;
  std::int64_t pitch = 0;
};

/// The rows that are written on every input. A solver might find more.
[[nodiscard]] WrittenRows written_rows(const exec::Contents& contents);

/// One cell of each class that is written on only some inputs, or else the first that is never written.
/// `fixed` is as for an `exec::Alignment`.
[[nodiscard]] std::vector<Omission> find_omissions(const reduce::ProgramShapes& shapes,
                                                   std::optional<std::size_t> fixed, const Budget& budget);

}  // namespace kerneq
