// IEEE 754's rules for infinities and NaN, applied to the parts of an `Extended`. Only the store calls these.
#pragma once

#include "term/store.h"

namespace kerneq::term {

[[nodiscard]] TermId extended_unary(Store& store, Op op, TermId x);
[[nodiscard]] TermId extended_binary(Store& store, Op op, TermId x, TermId y);
[[nodiscard]] TermId extended_compare(Store& store, Op op, TermId x, TermId y);
[[nodiscard]] TermId extended_select(Store& store, TermId condition, TermId then, TermId otherwise);

}  // namespace kerneq::term
