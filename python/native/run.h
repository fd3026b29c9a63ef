// Runs a check on a thread of its own, so that the interpreter's thread is free to see Ctrl-C.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "kerneq/check.h"

namespace kerneq::python {

/// Calls `attend` on the calling thread every few milliseconds, with the latest progress. If that throws, the check is
/// cancelled. Work that ignores a cancellation or its timeout is left behind after a short grace, and ends by itself.
/// Gives nothing if the work has ended, and otherwise the reason that it has not. `work` must own what it uses.
[[nodiscard]] std::optional<std::string> run_attended(std::function<void(const Options&)> work, const Options& options,
                                                      const std::function<void(const Progress&)>& attend);

}  // namespace kerneq::python
