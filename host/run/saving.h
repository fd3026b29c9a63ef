// Writes an excerpt as a check file. Our own kernels, for copies and cuBLAS, go in PTX files beside it.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "run/excerpt.h"

namespace kerneq::whole {

/// Returns a warning for each thing that a check file cannot say. Throws `InputError`.
[[nodiscard]] std::vector<std::string> save(const Excerpt& excerpt, const Executable& executable,
                                            const std::filesystem::path& file);

}  // namespace kerneq::whole
