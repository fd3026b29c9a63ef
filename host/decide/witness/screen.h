// Picks, from many small points at once, those at which two rational terms differ and have the plainest values.
//
// The values come from residues, so they are only guesses: the exact evaluator still has the last word.
#pragma once

#include <cstddef>
#include <vector>

#include "decide/witness/point.h"
#include "decide/witness/search.h"

namespace kerneq::witness {

class Screen {
 public:
  Screen(Point& point, const Effort& effort) : point_(point), effort_(effort) {}

  /// The samples that separate the pair, the plainest first. Empty unless the point's cone is rational.
  [[nodiscard]] std::vector<std::size_t> promising(reduce::CellPair pair, const Budget& budget) const;
  /// Moves the point to a sample.
  void go_to(std::size_t sample);

 private:
  [[nodiscard]] Number coordinate(std::size_t sample, term::TermId variable) const;

  Point& point_;
  Effort effort_;
};

}  // namespace kerneq::witness
