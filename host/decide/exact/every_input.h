// Settles a claim about terms with few inputs, such as one small integer or one half, by trying them all.
#pragma once

#include <absl/functional/function_ref.h>

#include "decide/exact/evaluator.h"

namespace kerneq::exact {

/// False also if there are too many inputs to try.
[[nodiscard]] bool holds_on_every_input(const term::Store& store, std::span<const term::TermId> roots,
                                        absl::FunctionRef<bool(Evaluator&)> holds, const Budget& budget);

}  // namespace kerneq::exact
