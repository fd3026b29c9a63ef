// The name that `#line` gives to library code of kerneq's own in a generated source.
#pragma once

#include <string_view>

namespace kerneq::lower {

/// There is no such file. Reports take it for a header of the system, and give its caller's line.
inline constexpr std::string_view kOwnLines = "/include/c++/kerneq";

}  // namespace kerneq::lower
