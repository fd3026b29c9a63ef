// Cuts PTX down to one kernel, as text, for another program to read.
//
// Nothing here knows an instruction: it only matches braces, so it serves for PTX that kerneq cannot execute too.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kerneq::lower {

/// The symbols of the entries that have bodies, in order.
[[nodiscard]] std::vector<std::string> entries_in(std::string_view ptx);

/// Without comments, debugging information, or the functions that neither `entry` nor a variable can reach.
[[nodiscard]] std::string slice(std::string_view ptx, std::string_view entry);

}  // namespace kerneq::lower
