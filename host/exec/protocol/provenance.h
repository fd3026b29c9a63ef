// Where the values in a kernel's registers may come from, by any order of its instructions.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "ptx/kernel.h"

namespace kerneq::exec {

enum class By : std::uint8_t { copies, arithmetic };

/// The positions of the loads, other than those of parameters, whose results may reach the operand.
[[nodiscard]] std::vector<std::uint32_t> loads_behind(const ptx::Kernel& kernel, const ptx::Operand& operand, By by);

/// By register: whether it may hold an address that is computed from these special registers. Empty if there is none,
/// or if one may go to memory or to a call, and so cannot be followed.
[[nodiscard]] std::vector<bool> addresses_from(const ptx::Kernel& kernel,
                                               std::initializer_list<std::string_view> specials);

}  // namespace kerneq::exec
