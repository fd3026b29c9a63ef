// Evaluates terms at one point, in intervals. It shares no code with the checker's other evaluators.
//
// Terms have one zero. Where its sign would count, as in 1 / 0, one sign is taken for all and the result is flagged.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <vector>

#include "certify/interval.h"
#include "certify/point.h"
#include "decide/decide.h"
#include "term/rolled.h"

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
  /// A reading never crosses a floor or a comparison, so with readings those keep an evaluation's `decisions`.
  std::span<const Value> decisions;
  /// Lets each expression be anything between itself and its literal.
  Folds folds;
};

class Evaluation {
 public:
  using Reader = std::function<void(exec::Element)>;

  /// The store is like that of a `reduce::Batch`, but may have loops. It and the point must outlive the evaluation.
  /// `reader` is null, or is told of each element that is read.
  Evaluation(const term::RolledCone& cone, const Point& point, const Arithmetic& arithmetic = {},
             const Reader& reader = nullptr);

  /// Of a root of the cone.
  [[nodiscard]] Value operator[](term::TermId root) const;
  /// The values of the floors, the comparisons and the words, in the order in which they were made.
  [[nodiscard]] std::span<const Value> decisions() const { return decisions_; }

 private:
  class Pass;

  [[nodiscard]] Value input(term::TermId anchor, std::int64_t position) const;

  const term::Store& store_;
  const Point& point_;
  Grid grid_;
  term::RolledValues<Value> values_;
  std::vector<Value> decisions_;
};

}  // namespace kerneq::certify
