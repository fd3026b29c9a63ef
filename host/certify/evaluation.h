// Evaluates terms at one point, in intervals. It shares no code with the checker's other evaluators.
//
// Terms have one zero. Where its sign would count, as in 1 / 0, one sign is taken for all and the result is flagged.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "certify/interval.h"
#include "certify/point.h"
#include "decide/decide.h"
#include "term/cone.h"

namespace kerneq::certify {

struct Value {
  Interval real;
  std::optional<std::uint64_t> bits;  ///< of a word or a truth value that is not in doubt
  bool rests_on_zero = false;         ///< whether the sign of a zero may have counted
  std::uint32_t sum = 0;              ///< if it is not 0, which of the evaluation's sums the real is
};

/// Constant expressions, and the literals that the machine may make of them.
using Folds = std::multimap<term::TermId, double>;

struct Arithmetic {
  Grid grid;
  double zero = +0.0;
  /// Lets each literal be anything between itself and its reading, and with a mask lets exponentials underflow.
  std::span<const decide::Proof::Reading> readings;
  /// A reading never crosses a floor or a comparison, so with readings those keep these values.
  std::span<const Value> decisions;
  /// Lets each expression be anything between itself and its literal.
  Folds folds;
};

/// The value of each term of the cone, or of those up to `last`. The store is like that of a `reduce::Batch`.
[[nodiscard]] std::vector<Value> evaluate(const term::Store& store, const term::Cone& cone, const Point& point,
                                          const Arithmetic& arithmetic = {}, term::Cone::Position last = ~0U);

}  // namespace kerneq::certify
