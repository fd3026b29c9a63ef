// Quotes a kernel's `assert`, from the strings that it passes to `__assertfail`.
#pragma once

#include <optional>
#include <string>

#include "ptx/kernel.h"

namespace kerneq {

/// None unless the instruction is such a call. Empty if its text cannot be told.
[[nodiscard]] std::optional<std::string> asserted_by(const ptx::Kernel& kernel, const ptx::Instruction& instruction);

}  // namespace kerneq
