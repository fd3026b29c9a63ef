// Runs a DAG on one input, both in the program's own float formats and, for the exact value, in 64 bits of precision.
//
// An approximate instruction is taken to round correctly, and atomics to come in one order, so a real GPU may differ
// within the documented errors. Only `Analysis` can say what every GPU does.
#pragma once

#include "kerneq/report.h"
#include "rounding/dag.h"

namespace kerneq::rounding {

/// A value for each of `Dag::variables`.
using Point = std::vector<Number>;

class Machine {
 public:
  /// The other legal machine fuses every product that it may, and its approximations are an ulp off.
  enum class Kind : std::uint8_t { plain, other };

  explicit Machine(const Dag& dag, Kind kind = Kind::plain)
      : dag_(dag), kind_(kind), exact_(dag.size()), held_(dag.size()) {}

  void run(const Point& point);

  /// A word is its bits, and a truth value 0 or 1.
  [[nodiscard]] Number exact(Position position) const { return exact_[position]; }
  [[nodiscard]] Number held(Position position) const { return held_[position]; }
  /// The exact value that `root` would have had, if an earlier node had had that one.
  [[nodiscard]] Number exact_if(Position root, Position position, Number value) const;
  /// The operation that first made an infinity or a NaN on the way to `root`, if one did.
  [[nodiscard]] std::optional<Position> first_spoiled(Position root) const;

 private:
  [[nodiscard]] Number compute(const Node& node, const std::vector<Number>& values) const;
  [[nodiscard]] Number stamped(const Node& node) const;

  const Dag& dag_;
  Kind kind_;
  std::vector<Number> exact_;
  std::vector<Number> held_;
};

/// The point that `inputs` give the variables, and the reverse.
[[nodiscard]] Point point_of(const Dag& dag, const Inputs& inputs);
[[nodiscard]] Inputs inputs_of(const Dag& dag, const Point& point);

}  // namespace kerneq::rounding
