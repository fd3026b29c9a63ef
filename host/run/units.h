// Finds the sources of a program and how each is compiled, from the command line or from `compile_commands.json`.
#pragma once

#include <vector>

#include "kerneq/run.h"
#include "lower/objects.h"

namespace kerneq::whole {

/// Those in CUDA come first, and there is at least one. All have the same `arch`. Throws `InputError`.
[[nodiscard]] std::vector<lower::Unit> units_of(const Application& application);

}  // namespace kerneq::whole
