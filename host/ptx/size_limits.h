// How large and how deeply nested PTX may be.
#pragma once

#include <cstdint>

namespace kerneq::ptx::limits {

// Beyond these, `parse` throws `InputError`.
constexpr std::uint64_t text_bytes = std::uint64_t{1} << 30;
constexpr std::uint64_t variable_bytes = std::uint64_t{1} << 40;
constexpr std::uint64_t initialiser_bytes = std::uint64_t{1} << 28;
constexpr std::uint64_t alignment = std::uint64_t{1} << 30;
constexpr unsigned nesting = 256;  ///< of scopes, and of a constant expression
constexpr unsigned array_dimensions = 32;
constexpr unsigned numbered_names = 4096;  ///< N in `name<N>`, for variables and labels; registers have no such limit

// Beyond these, a `call` is not inlined.
constexpr unsigned call_depth = 256;
constexpr unsigned recursion_depth = 32;
constexpr std::uint64_t recursion_instructions = 50'000;  ///< what unrolling recursion may add to a kernel

// Beyond this, `link` throws `Undecided`.
constexpr std::uint64_t kernel_instructions = 2'000'000;

}  // namespace kerneq::ptx::limits
