// The range of a real, or of a word's signed value: the evaluator on intervals.
//
// A range holds where everything under the term is defined, and says nothing of an infinity or NaN.
#pragma once

#include <absl/functional/function_ref.h>

#include "term/interval.h"
#include "term/store.h"

namespace kerneq::term {

/// From the ranges of its operands, which `known` gives. A truth value has no bounds.
[[nodiscard]] Interval range_from(const Store& store, TermId term, absl::FunctionRef<Interval(TermId)> known);

}  // namespace kerneq::term
