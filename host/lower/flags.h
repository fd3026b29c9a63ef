// All that the user tells nvcc, from flags, files of options and the environment, and how to pass it on as mere text.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "lower/aliases.h"
#include "lower/guardian.h"

namespace kerneq::lower {

/// Splits as nvcc does: double quotes group, and a backslash keeps the next character.
[[nodiscard]] std::vector<std::string> split_quoted(std::string_view text, std::string_view separators);

/// `flags` between NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS, with each `--options-file` replaced by what it holds.
[[nodiscard]] std::vector<std::string> all_flags(const std::vector<std::string>& flags,
                                                 const std::filesystem::path& folder, const Location& named_at = {});

/// Means the same as `flags`, which are from `all_flags`, but a shell finds nothing in it to expand or run. Throws
/// `InputError` for such text anywhere but in a path, a macro or an option of the host compiler.
[[nodiscard]] std::vector<std::string> inert_flags(const std::vector<std::string>& flags, Aliases& aliases);

/// Does the same for nvcc's environment, and takes out of it what `all_flags` has.
[[nodiscard]] Variables inert_variables(Aliases& aliases);

/// Whether the flags or NVCC_CCBIN name the host compiler.
[[nodiscard]] bool chooses_host_compiler(const std::vector<std::string>& flags);

}  // namespace kerneq::lower
