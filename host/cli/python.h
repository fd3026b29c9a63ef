// Hands a request over to the Python package, which has no command line of its own.
#pragma once

#include "cli/arguments.h"

namespace kerneq::cli {

/// Becomes the Python that carries the request out, or ends with a message if that cannot be.
[[noreturn]] void hand_to_python(const Request& request);

}  // namespace kerneq::cli
