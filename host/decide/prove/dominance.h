// Bounds a quotient whose divisor is the largest of some magnitudes, one of them the dividend's.
//
// That is how a row is scaled before it is quantised, and why the result needs no clamp. Intervals alone cannot see it.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "base/budget.h"
#include "decide/exact/rational.h"
#include "decide/prove/interval.h"
#include "term/store.h"

namespace kerneq::prove {

class Dominance {
 public:
  Dominance(const term::Store& store, const Budget& budget) : store_(store), budget_(budget) {}

  /// Of a product or a quotient, where it is defined. Unbounded if it has no such form.
  [[nodiscard]] Interval range(term::TermId real);
  /// Whether `largest` is seen to be at least some positive multiple of the real's magnitude, or of anything's.
  [[nodiscard]] bool dominates(term::TermId largest, term::TermId real) { return shares_of(largest).contains(real); }
  [[nodiscard]] bool dominates_any(term::TermId largest) { return !shares_of(largest).empty(); }

 private:
  /// scale * dividend / divisor
  struct Quotient {
    exact::Rational scale{1};
    term::TermId dividend = term::kOne;
    term::TermId divisor = term::kOne;
  };
  /// For each x, a positive c such that a divisor is at least c |x|.
  using Shares = absl::flat_hash_map<term::TermId, exact::Rational>;

  [[nodiscard]] bool gather(term::TermId real, bool is_inverted, int depth, Quotient& quotient) const;
  const Shares& shares_of(term::TermId divisor);

  const term::Store& store_;
  const Budget& budget_;
  absl::flat_hash_map<term::TermId, Shares> shares_;
  std::size_t kept_ = 0;
};

}  // namespace kerneq::prove
