// The interpreter for a block of lanes on x86-64. Ask the processor before using either.
#pragma once

#include "eval/path.h"

namespace kerneq::eval {

extern const Path kAvx2Path;
extern const Path kAvx512Path;

}  // namespace kerneq::eval
