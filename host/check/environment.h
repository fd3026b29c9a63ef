// Whether a pass rests on something that the check file does not fix.
//
// A program is run as on its first call, with every CTA resident. A fault or a difference that shows so is real. A pass
// must also hold on the later calls, and on a device of the size that `arch` stands for.
#pragma once

#include <optional>

#include "check/kernels.h"

namespace kerneq {

/// For a program that has passed: `Unknown`, or nothing if the pass stands. May add to `assumptions`.
[[nodiscard]] std::optional<Unknown> environment_doubt(const Kernels& kernels, Side side, const exec::Program& program,
                                                       const Options& options, const Budget& budget,
                                                       std::vector<std::string>& assumptions);

}  // namespace kerneq
