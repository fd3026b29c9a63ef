// Digests of everything that nvcc's output depends on. Computing one starts no process.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "lower/nvcc.h"

namespace kerneq::lower {

/// 128 bits, in hexadecimal.
[[nodiscard]] std::string digest(std::string_view bytes);

/// Covers the paths and flags, the environment variables that compilers read, and which builds of them would run.
[[nodiscard]] std::string digest_of_command(const Invocation& invocation);

/// Covers the content of `inputs`, and which files of their names the user's include folders hold: a new header can
/// hide an old one. Throws `InputError` if an input cannot be read.
[[nodiscard]] std::string digest_of_inputs(const Invocation& invocation, const std::vector<std::string>& inputs);

}  // namespace kerneq::lower
