// The [[reference]] and [[candidate]] tables: how they are read, and which launches CUDA allows.
#pragma once

#include "spec/declarations.h"
#include "spec/document.h"

namespace kerneq::spec {

/// `spec` has its file, shape and tensors already.
[[nodiscard]] Launch read_launch(const Value& table, const Declarations& spec);

/// Throws `InputError`.
void validate_launch(const Launch& launch, const Spec& spec);

}  // namespace kerneq::spec
