// Turns what a CTA did to global memory into its template's cells, pieces and reads.
#pragma once

#include "exec/memory/memory.h"

namespace kerneq::exec {

void record_footprint(Context& context, Memory& memory, Origins& origins, std::span<const Tensor> tensors,
                      Template& made);

}  // namespace kerneq::exec
