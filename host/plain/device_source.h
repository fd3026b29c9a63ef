// Rewrites a host function, and all that it needs, as device code with a kernel that calls it.
//
// The tokens are those that the host's compiler would see, so `#ifdef __CUDA_ARCH__` has taken the host's branch.
// Whatever the device would give another meaning must be refused here, or fail to compile.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace kerneq::plain {

enum class Language : std::uint8_t { cuda, cpp, c };

/// The kernel that takes the function's parameters. A function with a result has a second, which also takes its
/// address.
inline constexpr std::string_view kEntry = "kerneq_call";
/// A function with this prefix stands for what ends the program, and the rest of its name says what.
inline constexpr std::string_view kStop = "kerneq_stop_";

/// `text` is from `lower::to_host_text`. Gives nothing if `function` is no host function there, or calls CUDA. Throws
/// `Undecided` for what it refuses.
[[nodiscard]] std::optional<std::string> device_source(std::string_view text, const std::string& function,
                                                       Language language);

}  // namespace kerneq::plain
