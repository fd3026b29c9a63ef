// Between the tensors as the user declared them, and as the stages see them: by position, and with flags for -inf and
// NaN.
#pragma once

#include <optional>

#include "kerneq/report.h"

namespace kerneq {

/// The spec with a tensor of flags for each that may hold -inf or NaN, if there is any.
[[nodiscard]] std::optional<Spec> with_flags(const Spec& spec);

/// Gives inputs flat indices, and -inf or NaN in place of flags.
void restate(Inputs& inputs, const Spec& spec);

/// As `witness_inputs`.
[[nodiscard]] Inputs* inputs_in(Verdict& verdict);

/// The same for the witness of a report, if it has one.
[[nodiscard]] Report as_declared(Report report, const Spec& spec);

}  // namespace kerneq
