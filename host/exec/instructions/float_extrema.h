// The atomic maximum or minimum of floats, which kernels make of two integer atomics.
//
// Whatever a cell holds, a signed `max` with a float that is not negative leaves the greater float in it, and so does
// an unsigned `min` with one that is negative. The minimum is the mirror image.
#pragma once

#include "exec/instructions/access.h"

namespace kerneq::exec {

/// Whether the update is an integer extremum, and the kernel also has the one that serves the other sign.
[[nodiscard]] bool has_mirror(const ptx::Kernel& kernel, const Update& update);

[[nodiscard]] bool compares_floats(const ptx::Instruction& instruction);

/// Whether the kernel compares a copy of the operand as a float, which takes -0 for 0, as its sign bit does not.
[[nodiscard]] bool is_compared_as_float(const ptx::Kernel& kernel, const ptx::Operand& operand);

/// Makes the update, as an extremum of floats in each lane whose operand is a float with the sign that it serves.
/// If that sign is found `by_value`, an operand that may be -0 leaves the check undecided.
void store_by_sign(Cta& cta, Lanes lanes, const Address& address, Slot operand, const Update& update, bool by_value);

}  // namespace kerneq::exec
