// What memory holds, where no kernel's signature says: by a tensor map of it, or by the look of its bytes.
#pragma once

#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq::capture {

/// The address and the type of each tensor map of floats in a parameter.
[[nodiscard]] std::vector<std::pair<std::uint64_t, Type>> mapped_types(std::string_view parameter);

/// The float type in which all of these are 0 or of an ordinary size, and some are not 0. Small integers are subnormal.
[[nodiscard]] std::optional<Type> float_type_of(std::string_view bytes);

}  // namespace kerneq::capture
