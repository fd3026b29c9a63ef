// Online softmax with one exponential for each merge (Milakov and Gimelshein, "Online normalizer calculation for
// softmax"). Two pairs (a, A) and (b, B) of a maximum and a sum are merged by scaling only the one that is less:
//
//   a < b ? A * exp(a - b) + B : A + B * exp(b - a)   is   A * exp(a - m) + B * exp(b - m), with m = max(a, b)
//
// The selects may lie anywhere in that sum, as they do when whole structs are chosen. The second form has no condition,
// so an identity test can cancel its maxima. The two are equal wherever a, b, A and B are finite.
#pragma once

#include "base/budget.h"
#include "decide/prove/substitution.h"
#include "term/store.h"

namespace kerneq::prove {

class Merges {
 public:
  /// The store may have loops.
  Merges(term::Store& store, const Budget& budget);

  /// With each merge in the second form, and each choice of the greater or the lesser of two reals as a `max` or `min`.
  /// Until a merge has been found, a term is left as it is.
  [[nodiscard]] term::TermId without_choices(term::TermId root);

 private:
  term::TermId rewritten(term::TermId term);

  term::Store& store_;
  Substitution substitution_;
  bool has_found_ = false;
};

}  // namespace kerneq::prove
