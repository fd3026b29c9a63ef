// Sizes of memory as people type them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace kerneq {

/// Reads `4096`, `512M`, `1.5GiB` or `2 gb`, in which each unit is 1,024 of the one before. None if it is under a byte.
[[nodiscard]] std::optional<std::uint64_t> parse_size(std::string_view text);

}  // namespace kerneq
