// Gives functions that have no body the meanings that a check file claims for them, which nothing can verify.
#pragma once

#include <string>
#include <vector>

#include "ptx/module.h"

namespace kerneq {

/// Redirects the calls of `kernel`, which was linked from `module`, to the maths library as `launch.externs` says.
/// Returns what that assumes. Throws `InputError` for an entry that does not fit the module or the library.
[[nodiscard]] std::vector<std::string> bind_externs(ptx::Kernel& kernel, const ptx::Module& module,
                                                    const Launch& launch);

}  // namespace kerneq
