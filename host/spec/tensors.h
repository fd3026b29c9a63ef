// The entries of [tensors] and [scalars]: how they are read, and what makes one valid.
#pragma once

#include "spec/document.h"

namespace kerneq::spec {

[[nodiscard]] Tensor read_tensor(const Value& entry, const Shape& shape);
[[nodiscard]] Tensor read_scalar(const Value& entry, const Shape& shape);

/// Throws `InputError`.
void validate_tensor(const Tensor& tensor);

}  // namespace kerneq::spec
