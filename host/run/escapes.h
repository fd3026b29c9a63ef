// Whether a kernel may leave an address in memory, where a later launch could find it. A buffer's type does not tell:
// a table of pointers may be carved from a workspace of floats.
#pragma once

#include "ptx/kernel.h"

namespace kerneq::whole {

/// It follows parameters and the addresses of variables. What the kernel loads from global memory is taken to be none.
[[nodiscard]] bool lets_addresses_escape(const ptx::Kernel& kernel);

}  // namespace kerneq::whole
