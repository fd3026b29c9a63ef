// The names that the user wrote, from the symbols that the compiler made of them.
#pragma once

#include <string>
#include <string_view>

#include "ptx/module.h"

namespace kerneq::ptx {

/// "ns::gemm<64, 8>": demangled, without its result type and parameters.
[[nodiscard]] std::string function_name(const std::string& symbol);

/// Demangled, without the function that it is declared in.
[[nodiscard]] std::string variable_name(const std::string& symbol);

/// The entry with this PTX or C++ name. Spaces, literal suffixes and outer namespaces make no difference.
[[nodiscard]] const Function& find_entry(const Module& module, std::string_view name, const Location& asked_at);

}  // namespace kerneq::ptx
