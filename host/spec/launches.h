// The [[reference]] and [[candidate]] tables: how they are read, and which launches CUDA allows.
#pragma once

#include "spec/declarations.h"
#include "spec/document.h"

namespace kerneq::spec {

/// `spec` has its file, shape and tensors already.
[[nodiscard]] Launch read_launch(const Value& table, const Declarations& spec);

/// Gives a launch whose `arch` is empty that of its device, or the usual one. Throws `InputError` if either is wrong.
void settle_target(Launch& launch);

/// Throws `InputError`.
void validate_launch(const Launch& launch, const Spec& spec);

}  // namespace kerneq::spec
