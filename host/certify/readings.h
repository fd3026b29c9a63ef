// Rechecks the readings of literals. One that is not fair is left out, so a proof that needs it fails at some point.
#pragma once

#include <vector>

#include "certify/sample.h"

namespace kerneq::certify {

/// Masks that are low enough, and numbers that their literals can be roundings of.
[[nodiscard]] std::vector<decide::Proof::Reading> fair_readings(std::span<const decide::Proof::Reading> claimed);

/// Each constant expression of the sample that the machine may make a literal of that was read, with that literal.
/// Cancellation, as in `1 - 95 / 100.0f`, takes one further from its value than any rounding.
[[nodiscard]] Folds fair_folds(std::span<const decide::Proof::Reading> claimed, const Sample& sample,
                               const Point& point, const Grid& machine);

}  // namespace kerneq::certify
