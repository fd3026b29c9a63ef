// Finds the integer operations whose results show where a shared array lies, such as rounding its address up.
//
// Adding to an address shows nothing, since the executor only ever uses its distance from the start of its array.
#pragma once

#include "exec/cta/cta.h"

namespace kerneq::exec {

/// Tells `Addressing` what `x op y` relies on. Each operand has one tag in these strands.
void note_use_of_addresses(Cta& cta, Strands strands, term::Op op, View x, View y, unsigned width);
/// The same for an operation that may look at any of the low bits of `x`.
void note_use_of_low_bits(Cta& cta, const Value& x);

}  // namespace kerneq::exec
