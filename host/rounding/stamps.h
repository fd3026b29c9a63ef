// The error that an operation of the machine adds.
#pragma once

#include <span>

#include "rounding/enclosure.h"
#include "term/stamp.h"

namespace kerneq::rounding {

/// `x` encloses the operation's exact result from the machine's operands. `argument` is the most that the operand of a
/// sine or a cosine can be.
[[nodiscard]] Enclosure after(term::Stamp stamp, const Enclosure& x, double argument);

/// Of a matrix instruction's sum, or of atomic additions.
[[nodiscard]] Enclosure after_sum(term::Stamp stamp, std::span<const Enclosure> addends);

}  // namespace kerneq::rounding
