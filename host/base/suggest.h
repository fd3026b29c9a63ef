// Guesses which name a misspelt one was meant to be.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace kerneq {

/// `; did you mean "x"?` for the nearest known name, or "" if none is near. It ends a message.
[[nodiscard]] std::string did_you_mean(std::string_view name, const std::vector<std::string>& known);

}  // namespace kerneq
