// The atomic maximum or minimum of floats, which kernels make of two integer atomics.
//
// Whatever a cell holds, a signed `max` with a float that is not negative leaves the greater float in it, and so does
// an unsigned `min` with one that is negative. The minimum is the mirror image.
#pragma once

#include "exec/instructions/access.h"

namespace kerneq::exec {

/// Whether the update is an integer extremum, and the kernel also has the one that serves the other sign.
[[nodiscard]] bool has_mirror(const ptx::Kernel& kernel, const Update& update);

/// Makes the update, as an extremum of floats in each strand whose operand is a float with the sign that it serves.
void store_by_sign(Cta& cta, Strands strands, const Address& address, Slot operand, const Update& update, Slot spare);

}  // namespace kerneq::exec
