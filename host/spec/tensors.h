// The entries of [tensors] and [scalars]: how they are read, and what makes one valid.
#pragma once

#include "spec/declarations.h"
#include "spec/document.h"

namespace kerneq::spec {

/// Without its `fill` or `values`, which may be the addresses of tensors that are declared later.
[[nodiscard]] Tensor read_tensor(const Value& entry, const Shape& shape);
void read_contents(const Value& entry, const Declarations& spec, Tensor& tensor);
[[nodiscard]] Tensor read_scalar(const Value& entry, const Shape& shape);

/// Throws `InputError`.
void validate_tensor(const Tensor& tensor);

}  // namespace kerneq::spec
