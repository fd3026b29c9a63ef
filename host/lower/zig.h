// A preprocessor for a machine with no g++: the Clang, glibc headers and libc++ headers in the ziglang wheel.
//
// nvcc needs a host compiler even to make PTX, though only to preprocess. CUDA's headers expect libstdc++, so the
// details here suit the one release of Zig that `kerneq[cuda]` pins.
#pragma once

#include <filesystem>

namespace kerneq::lower {

/// Writes, under `scratch`, a program to give to nvcc as `-ccbin`. Both paths must be plain.
[[nodiscard]] std::filesystem::path write_zig_driver(const std::filesystem::path& zig,
                                                     const std::filesystem::path& scratch);

}  // namespace kerneq::lower
