// What a C++ symbol says about a function's parameters, and a check file's arguments as those parameters.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq::capture {

/// Such as "float const*". None for a symbol that is not mangled.
[[nodiscard]] std::vector<std::string> parameter_types(const std::string& symbol);

/// The type of element that a pointer's type names, if it names one.
[[nodiscard]] std::optional<Type> pointee(std::string type);

/// Throws `InputError` unless `call.args` suit parameters of these types. A symbolic scalar suits any number.
void check_arguments(const Launch& call, std::span<const std::string> types, std::span<const Tensor> tensors);

/// Two numbers for each of `call.args`: whether it is a float, and its bits. Throws `InputError`, and `Undecided` for a
/// symbolic scalar.
[[nodiscard]] std::vector<std::uint64_t> pack_arguments(const Launch& call, const std::string& symbol,
                                                        std::span<const Tensor> tensors);

}  // namespace kerneq::capture
