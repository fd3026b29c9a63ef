// Compiles source that kerneq wrote itself.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/lower.h"

namespace kerneq::lower {

/// Like `to_ptx`, but with the maths library inlined as plain nvcc would have it.
[[nodiscard]] Ptx compile_own_source(std::string_view source, std::vector<std::string> flags, const Options& options,
                                     const Budget& budget);

}  // namespace kerneq::lower
