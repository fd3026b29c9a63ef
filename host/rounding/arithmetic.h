// How exact operations pass on the errors of their operands. Each bound holds in full, and not just to first order.
#pragma once

#include "rounding/enclosure.h"
#include "term/term.h"

namespace kerneq::rounding {

[[nodiscard]] Enclosure operator-(const Enclosure& x);
[[nodiscard]] Enclosure operator+(const Enclosure& x, const Enclosure& y);
[[nodiscard]] Enclosure product(const Enclosure& x, const Enclosure& y, bool is_square = false);
[[nodiscard]] Enclosure reciprocal(const Enclosure& x);
[[nodiscard]] Enclosure greater_of(const Enclosure& x, const Enclosure& y);
[[nodiscard]] Enclosure power_of(const Enclosure& x, const Enclosure& y);
/// `op` is of `Family::function`.
[[nodiscard]] Enclosure function_of(term::Op op, const Enclosure& x);
/// Of an `Op::round`, which rounds the exact value too.
[[nodiscard]] Enclosure round(const Enclosure& x, term::Stamp stamp);
/// Of a comparison of reals, or a connective.
[[nodiscard]] Enclosure truth(term::Op op, const Enclosure& x, const Enclosure& y);

}  // namespace kerneq::rounding
