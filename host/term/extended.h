// IEEE 754's rules for infinities and NaN, applied to the parts of an `Extended`.
//
// A partial operation may hide an infinity or a NaN in a finite part, and the rules allow for that.
#pragma once

#include "term/store.h"

namespace kerneq::term {

/// Whether `op(x, y)` is a maximum that starts from -inf, or a minimum from inf, and stays a node: `x` may hide a NaN,
/// which leaves the seed. No other infinity is ever an operand.
[[nodiscard]] bool keeps_seed(const Store& store, Op op, TermId x, TermId y);

// Only the store calls these.
[[nodiscard]] TermId extended_unary(Store& store, Op op, TermId x);
[[nodiscard]] TermId extended_binary(Store& store, Op op, TermId x, TermId y);
[[nodiscard]] TermId extended_compare(Store& store, Op op, TermId x, TermId y);
[[nodiscard]] TermId extended_select(Store& store, TermId condition, TermId then, TermId otherwise);

}  // namespace kerneq::term
