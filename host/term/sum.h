// Builds a sum a product at a time, packing the products into runs.
#pragma once

#include <absl/container/inlined_vector.h>

#include "term/store.h"

namespace kerneq::term {

/// Whether a product is 0 on every input. A marked or partial factor may be NaN, so a zero does not cancel it.
[[nodiscard]] inline bool vanishes(TermId left, TermId right) {
  return (left == kZero && !right.has(TermId::kFlags)) || (right == kZero && !left.has(TermId::kFlags));
}

class SumBuilder {
 public:
  explicit SumBuilder(Store& store) : store_(store) {}

  void add(TermId left, TermId right = kOne);
  /// The run's factors must be finite.
  void add(const Run& run) { runs_.push_back(run); }
  [[nodiscard]] TermId finish();

 private:
  Store& store_;
  absl::InlinedVector<Run, 4> runs_;
  TermId non_finite_ = kZero;
};

}  // namespace kerneq::term
