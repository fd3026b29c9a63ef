// The interpreter for a block of lanes on x86-64. Ask the processor before calling either.
#pragma once

#include "kerneq/tape.h"

namespace kerneq::eval {

void run_avx2(const Frame& frame, const Instruction* first, const Instruction* last);
void run_avx512(const Frame& frame, const Instruction* first, const Instruction* last);

}  // namespace kerneq::eval
