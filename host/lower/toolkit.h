// Finds the compilers: those that the user has chosen, or else those that `kerneq[cuda]` has installed beside kerneq.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace kerneq::lower {

/// The variable's value, or "" if it is not set.
[[nodiscard]] std::string environment(const char* name);

/// The first `name` on PATH.
[[nodiscard]] std::optional<std::filesystem::path> find_on_path(const std::string& name);

/// KERNEQ_NVCC if it is set; otherwise the first on PATH, in CUDA_HOME, CUDA_PATH, /usr/local/cuda or NVIDIA's wheel.
[[nodiscard]] std::optional<std::filesystem::path> find_nvcc();

/// The one beside nvcc, or else the first on PATH.
[[nodiscard]] std::optional<std::filesystem::path> find_ptxas();

/// The program of the ziglang wheel, from the site-packages that has kerneq or this nvcc.
[[nodiscard]] std::optional<std::filesystem::path> find_zig(const std::filesystem::path& nvcc);

/// Whether nvcc is from a wheel. Its runtime's headers are then those of the release that PyTorch pins.
[[nodiscard]] bool is_from_wheel(const std::filesystem::path& nvcc);

}  // namespace kerneq::lower
