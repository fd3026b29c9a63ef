// One check, for a caller that is apart already and has validated the spec.
#pragma once

#include "check/kernels.h"

namespace kerneq {

/// With `prepared`, the spec's launches are only for the report, and a candidate that has no reference need not write
/// all of an `out` tensor.
[[nodiscard]] Report check_here(const Spec& spec, const Options& options, const Prepared* prepared);

}  // namespace kerneq
