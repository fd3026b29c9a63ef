// A few cells, with what each program leaves in them, as the executor gave it and before any rule of the prover.
#pragma once

#include <memory>
#include <random>
#include <vector>

#include "certify/evaluation.h"
#include "reduce/instantiation.h"

namespace kerneq::certify {

/// The reference's, and then the candidate's.
template <class Each>
using Sides = std::array<Each, 2>;

class Sample {
 public:
  struct Cell {
    exec::Element element;
    Sides<term::TermId> terms;  ///< 0 where an `out` cell is not written
  };

  explicit Sample(Sides<const exec::Program*> programs)
      : programs_(programs), store_(programs[0]->inputs()), instantiation_(store_) {}

  /// A cell in which the sides are one term is only worth the work if the PTX is run, or if that term has poles.
  void add(exec::Element element, bool even_if_same = true);
  /// Ends the adding.
  void close();

  [[nodiscard]] const term::Store& store() const { return store_; }
  [[nodiscard]] const term::Cone& cone() const { return *cone_; }
  [[nodiscard]] std::span<const Cell> cells() const { return cells_; }
  [[nodiscard]] Sides<Value> values_of(const Cell& cell, std::span<const Value> all) const {
    return {all[cone_->position(cell.terms[0])], all[cone_->position(cell.terms[1])]};
  }
  [[nodiscard]] std::vector<Number> constants() const;
  /// The reals that have operands, and no variable under them.
  [[nodiscard]] std::span<const term::TermId> expressions() const { return expressions_; }
  /// The elements that the terms read at a point, given their values there.
  [[nodiscard]] std::vector<exec::Element> reads(std::span<const Value> values) const;

  [[nodiscard]] bool has_boundaries() const { return !boundaries_.empty(); }
  /// Tries to move one element of the point, so that a comparison is a tie or an operand is at a pole.
  void aim(Point& point, std::mt19937_64& random) const;

 private:
  Sides<const exec::Program*> programs_;
  term::Store store_;
  reduce::Instantiation instantiation_;
  std::vector<Cell> cells_;
  std::unique_ptr<term::Cone> cone_;
  std::vector<term::Cone::Position> boundaries_;
  std::vector<term::TermId> expressions_;
};

}  // namespace kerneq::certify
