// Looks for a fault in the first CTA of a program, without waiting for the others.
//
// A GPU may run that CTA before any other starts, so what it meets is a real fault. Finding none says nothing.
#pragma once

#include <optional>

#include "check/kernels.h"

namespace kerneq {

/// If there is a fault, also adds the counts, warnings and assumptions behind it to `report`.
[[nodiscard]] std::optional<Unsafe> fault_in_first_cta(const Kernels& kernels, Side side, Options options,
                                                       const Budget& budget, Report& report);

}  // namespace kerneq
