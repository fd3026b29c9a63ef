// From the position of a tensor's element to what the user calls it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "kerneq/spec.h"

namespace kerneq {

[[nodiscard]] std::vector<std::int64_t> index_of(const Tensor& tensor, std::int64_t element);

/// "out[3, 1]", or the bare name of a scalar.
[[nodiscard]] std::string element_name(const std::string& tensor, const std::vector<std::int64_t>& index);
[[nodiscard]] std::string element_name(const Tensor& tensor, std::int64_t element);

}  // namespace kerneq
