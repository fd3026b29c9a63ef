// Shape Reduction's first half: names each term by what it is apart from where its variables lie.
//
// A term's *bases* are the first variable that it uses of each stream, and its *shape* is a name for all the rest. Two
// terms of one shape are the same but for moving each stream by the difference of their bases. Shapes are found in one
// pass from the leaves up, and can be compared only within one program.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <span>
#include <vector>

#include "base/budget.h"
#include "exec/program.h"
#include "reduce/names.h"

namespace kerneq::reduce {

/// The shapes of a template's cells and obligations.
class Shapes {
 public:
  /// Other threads may use `names` for other templates meanwhile.
  Shapes(const exec::Template& source, Names& names, const Budget& budget);

  /// Adds what tells the cell of this instance, or of the CTA that was run, from all that is not a renaming of it.
  void add_cell(exec::Alignment& alignment, std::size_t cell, std::optional<exec::Instance> instance) const {
    add(alignment, cells_[cell], instance);
  }
  void add_obligation(exec::Alignment& alignment, std::size_t obligation,
                      std::optional<exec::Instance> instance) const {
    add(alignment, obligations_[obligation], instance);
  }
  /// Adds where the streams that a piece uses stand.
  void add_piece(exec::Alignment& alignment, const exec::Piece& piece, std::optional<exec::Instance> instance) const {
    alignment.add_turns(source_, instance);
    for (const auto& [tensor, column] : piece_streams_[&piece - source_.pieces.data()])
      alignment.add(tensor, shift(instance, column));
  }
  void add_all_streams(exec::Alignment& alignment, std::optional<exec::Instance> instance) const;

  struct Shape {
    Name name = 0;
    std::uint32_t first_base = 0;
    std::uint32_t base_count = 0;
  };

 private:
  void add(exec::Alignment& alignment, const Shape& shape, std::optional<exec::Instance> instance) const;
  [[nodiscard]] std::int64_t shift(std::optional<exec::Instance> instance, exec::Column column) const {
    return instance ? source_.instances.shift(*instance, column) : 0;
  }
  void find_piece_streams();

  const exec::Template& source_;
  std::vector<Shape> cells_;
  std::vector<Shape> obligations_;
  std::vector<term::TermId> bases_;
  std::vector<std::vector<std::pair<std::size_t, exec::Column>>> piece_streams_;
};

/// The shapes of all that a program leaves to be compared or to be discharged.
class ProgramShapes {
 public:
  ProgramShapes(const exec::Program& program, const Budget& budget);

  [[nodiscard]] const exec::Program& program() const { return program_; }
  [[nodiscard]] const Shapes& operator[](const exec::Template& source) const { return *shapes_.at(&source); }

 private:
  const exec::Program& program_;
  absl::flat_hash_map<const exec::Template*, std::unique_ptr<Shapes>> shapes_;
};

/// Whether a tensor's final contents matter.
[[nodiscard]] inline bool is_compared(const Tensor& tensor) {
  return !tensor.by_value && tensor.role != Role::scratch && tensor.role != Role::consumed;
}

}  // namespace kerneq::reduce
