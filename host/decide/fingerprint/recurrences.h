// The loops of a cone, by position: what each carries, and an order in which loops that can run as one are together.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <vector>

#include "term/cone.h"

namespace kerneq::decide {

class Recurrences {
 public:
  using Position = term::Cone::Position;
  struct Values {
    Position initial = 0;
    Position next = 0;

    bool operator==(const Values&) const = default;
  };

  Recurrences() = default;
  /// Throws `Undecided` if a carried real has two recurrences.
  Recurrences(const term::Store& store, const term::Cone& cone);

  /// By the position of what they carry.
  [[nodiscard]] const std::map<Position, Values>& all() const { return values_; }
  /// For each `Op::loop`, what it carries, from its result on.
  [[nodiscard]] const std::map<Position, std::vector<Position>>& loops() const { return loops_; }

  /// Leaves operands before their users, and puts next to each other the results of one loop that are `together`.
  void sort(std::span<Position> positions) const;
  [[nodiscard]] bool together(Position a, Position b) const { return stages_[a] == stages_[b]; }

 private:
  std::map<Position, Values> values_;
  std::map<Position, std::vector<Position>> loops_;
  /// The longest chain of loops that ends in a term, and then its own loop or the greatest id. Empty without loops.
  std::vector<std::pair<std::uint32_t, term::LoopId>> stages_;
};

}  // namespace kerneq::decide
