// Rechecks the readings of literals. One that is not fair is left out, so a proof that needs it fails at some point.
#pragma once

#include <vector>

#include "certify/sample.h"

namespace kerneq::certify {

/// Masks that are low enough, numbers that their literals can be roundings of, and each constant expression of the
/// sample that the machine may make a literal of that was read.
[[nodiscard]] std::vector<decide::Proof::Reading> fair_readings(std::span<const decide::Proof::Reading> claimed,
                                                                const Sample& sample, const Point& point,
                                                                const Grid& machine);

}  // namespace kerneq::certify
