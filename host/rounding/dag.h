// The stamped terms of some cells, as an array in which operands come before their users.
//
// A stamp's operand is the value that it rounds. But a `matrix` or an `atomic` stamp has the factors of its whole sum,
// in pairs, since its error depends on each addend.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "term/cone.h"
#include "term/stamp.h"

namespace kerneq::rounding {

using Position = term::Cone::Position;
using term::Accuracy;
using term::Op;

struct Node {
  Op op = Op::constant;
  term::TermId term;
  /// Of a constant; and of a stamp that says what a constant is on the machine.
  std::optional<Number> value;
  term::Stamp stamp;
  /// Whether it depends on no real input, and on no rounding.
  bool is_integral = false;
  /// Whether it depends on a rounding.
  bool is_rounded = false;
  std::vector<Position> operands;

  [[nodiscard]] bool is_real() const { return term.sort() == term::Sort::real; }
  /// Whether it is an operation of the program, with a place in the source.
  [[nodiscard]] bool is_placed() const { return op == Op::stamp && !value; }
  [[nodiscard]] bool has_products() const {
    return op == Op::sum || (is_placed() && stamp.accuracy >= Accuracy::matrix);
  }
};

class Dag {
 public:
  Dag(const term::Store& store, std::span<const term::TermId> roots);

  [[nodiscard]] const term::Store& store() const { return store_; }
  [[nodiscard]] Position size() const { return static_cast<Position>(nodes_.size()); }
  [[nodiscard]] const Node& operator[](Position position) const { return nodes_[position]; }
  [[nodiscard]] Position position(term::TermId term) const { return cone_.position(term); }
  /// The node under any stamps that leave its exact value alone.
  [[nodiscard]] Position bare(Position position) const;
  /// A lookup counts as a variable of its own.
  [[nodiscard]] std::span<const Position> variables() const { return variables_; }
  [[nodiscard]] const Tensor& tensor(Position variable) const { return store_.tensor(nodes_[variable].term); }
  [[nodiscard]] bool has_lookups() const { return has_lookups_; }
  [[nodiscard]] bool has_rounded_index() const { return has_rounded_index_; }
  /// The nodes and their operands, as a measure of the work of one pass.
  [[nodiscard]] std::uint64_t weight() const { return weight_; }
  /// Whether each node leads to `root`.
  [[nodiscard]] std::vector<bool> under(Position root) const;

 private:
  Node read(Position position);
  void add_products(Position position, std::vector<Position>& factors) const;

  const term::Store& store_;
  term::Cone cone_;
  Position one_;
  std::vector<Node> nodes_;
  std::vector<std::optional<term::Stamp>> atomics_;  ///< of the operands of atomic additions, and of their sums
  std::vector<Position> variables_;
  bool has_lookups_ = false;
  bool has_rounded_index_ = false;
  std::uint64_t weight_ = 0;
};

}  // namespace kerneq::rounding
