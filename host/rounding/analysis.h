// Encloses every node of a DAG, for all inputs within their bounds.
//
// One pass of intervals forgets that two values depend on the same thing. So there are further passes, each with one
// value held to a slice of its range: an input, or a sum that is divided by, which then also limits its own addends.
#pragma once

#include "base/budget.h"
#include "rounding/dag.h"
#include "rounding/enclosure.h"
#include "rounding/machine.h"

namespace kerneq::rounding {

using Enclosures = std::vector<Enclosure>;

class Analysis {
 public:
  /// With `reads_literals`, a literal that looks rounded stands for any number that close.
  Analysis(const Dag& dag, bool reads_literals, const Budget& budget);

  /// For all inputs, with as many slices as a fixed amount of work allows.
  [[nodiscard]] Enclosures everywhere() const;
  /// With a range for each of `Dag::variables`.
  [[nodiscard]] Enclosures within(std::span<const Interval> box) const;
  /// At the point that the machine has run.
  [[nodiscard]] Enclosures at(const Machine& machine) const;

 private:
  struct Errors;

  /// Narrows what is known of each node from its operands. Returns false if no input fits.
  bool propagate(Enclosures& known) const;
  [[nodiscard]] Enclosure compute(Position position, const Enclosures& known) const;
  [[nodiscard]] Enclosure of_constant(const Node& node) const;
  [[nodiscard]] Enclosure of_stamp(const Node& node, const Enclosures& known) const;
  [[nodiscard]] Enclosure of_select(const Node& node, const Enclosures& known) const;
  [[nodiscard]] Enclosure of_word(const Node& node, const Enclosures& known) const;
  /// A node again, where one value is known to lie in a narrower range.
  [[nodiscard]] Enclosure given(Position position, Position value, const Enclosure& narrow, const Enclosures& known,
                                int depth) const;

  void slice_inputs(Enclosures& known, std::uint64_t& work) const;
  void slice_sum(Position sum, Enclosures& known, std::uint64_t& work) const;
  void limit_addends(Position sum, Enclosures& known) const;
  [[nodiscard]] std::vector<Position> divided_by() const;

  const Dag& dag_;
  bool reads_literals_;
  const Budget& budget_;
  Enclosures start_;
};

}  // namespace kerneq::rounding
