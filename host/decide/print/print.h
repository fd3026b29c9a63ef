// Terms as text, in the user's tensor names. The text is for people: no verdict depends on it.
#pragma once

#include <cstddef>
#include <string>

#include "base/budget.h"
#include "reduce/classes.h"
#include "term/store.h"

namespace kerneq::print {

inline constexpr std::size_t kWidth = 100;

/// The term, shortened to `width` characters. The store is like that of a `Batch`.
[[nodiscard]] std::string expression(const term::Store& store, term::TermId term, std::size_t width = kWidth);

/// Candidate minus reference, expanded, cancelled and factored. Empty where that has no short form.
[[nodiscard]] std::string difference(const term::Store& store, reduce::CellPair pair, const Budget& budget,
                                     std::size_t width = kWidth);

}  // namespace kerneq::print
