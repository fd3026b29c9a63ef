// Rebuilds the top of a term in its own store.
#pragma once

#include <absl/functional/function_ref.h>

#include <vector>

#include "term/store.h"

namespace kerneq::term {

/// As `Store::remake` takes them.
[[nodiscard]] std::vector<TermId> all_operands(const Store& store, TermId node);

/// Goes down through the nodes that it `enters`, and gives each to `image` once its operands are replaced.
[[nodiscard]] TermId rebuilt(Store& store, TermId root, absl::FunctionRef<bool(TermId)> enters,
                             absl::FunctionRef<TermId(TermId)> image);

}  // namespace kerneq::term
