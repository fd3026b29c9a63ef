// Runs host functions in a child process, and reads what they asked of the stand-in.
#pragma once

#include <span>
#include <vector>

#include "capture/capture.h"
#include "capture/protocol.h"

namespace kerneq::capture {

struct Request : Record {
  Location where;  ///< in the host code
};

/// Each call's requests end with `returned`, and a whole program's with `ended`; or the last is `refused` or `gave_up`.
/// A `library` in them is the position of the first call that uses it, and a `kernel` the position of a function in its
/// module.
[[nodiscard]] std::vector<Request> trace(std::span<const Call> calls, std::span<const Tensor> tensors,
                                         const Options& options, const Budget& budget, const Main* main);

}  // namespace kerneq::capture
