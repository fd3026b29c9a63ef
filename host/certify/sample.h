// A few cells, with what each program leaves in them, as the executor gave it and before any rule of the prover.
#pragma once

#include <optional>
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

    [[nodiscard]] Sides<Value> values(const Evaluation& all) const { return {all[terms[0]], all[terms[1]]}; }
  };

  /// A cell that would weigh more than `most_unrolled` keeps its loops.
  Sample(Sides<const exec::Program*> programs, std::uint64_t most_unrolled)
      : programs_(programs),
        most_unrolled_(most_unrolled),
        store_(programs[0]->inputs()),
        unrolling_(store_),
        keeping_(store_, turns_) {}

  /// A cell in which the sides are one term is only worth the work if the PTX is run, or if that term has poles.
  void add(exec::Element element, bool even_if_same = true);
  /// Ends the adding.
  void close();

  [[nodiscard]] const term::Store& store() const { return store_; }
  [[nodiscard]] const term::RolledCone& cone() const { return *cone_; }
  /// About the nodes and products of one evaluation.
  [[nodiscard]] std::uint64_t weight() const { return store_.weight() + weight_in_loops_; }
  [[nodiscard]] std::span<const Cell> cells() const { return cells_; }
  [[nodiscard]] std::vector<Number> constants() const;
  /// The reals that have operands, and no variable under them.
  [[nodiscard]] std::span<const term::TermId> expressions() const { return expressions_; }
  /// The elements that the terms read at a point.
  [[nodiscard]] std::vector<exec::Element> reads(const Point& point) const;

  [[nodiscard]] bool has_boundaries() const { return !boundaries_.empty(); }
  /// Tries to move one element of the point, so that a comparison is a tie or an operand is at a pole.
  void aim(Point& point, std::mt19937_64& random) const;

 private:
  Sides<const exec::Program*> programs_;
  std::uint64_t most_unrolled_;
  term::Store store_;
  std::vector<std::int64_t> turns_;
  reduce::Instantiation unrolling_;
  reduce::Instantiation keeping_;
  std::uint64_t weight_in_loops_ = 0;
  std::vector<Cell> cells_;
  std::optional<term::RolledCone> cone_;
  std::vector<term::TermId> boundaries_;  ///< outside the loops
  std::vector<term::TermId> expressions_;
};

}  // namespace kerneq::certify
