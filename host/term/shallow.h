// Facts that show in the top few nodes of a term. Each takes constant time, and gives no answer when in doubt.
#pragma once

#include <optional>
#include <utility>

#include "term/store.h"

namespace kerneq::term {

/// Wherever the term is defined.
[[nodiscard]] bool is_plainly_non_negative(const Store& store, TermId real);
/// Likewise, and it is not -0 either.
[[nodiscard]] bool is_plainly_unsigned(const Store& store, TermId real);
[[nodiscard]] bool is_plainly_whole(const Store& store, TermId real);
/// False only if no comparison of reals, and no look at the bits of one, chooses the word.
[[nodiscard]] bool turns_on_reals(const Store& store, TermId word);
/// False only if no partial operation under the term leaves its domain.
[[nodiscard]] bool may_be_undefined(const Store& store, TermId term);

/// For `less`, `less_equal` and `equal` on variables and literals, if the tensors' bounds settle it.
[[nodiscard]] std::optional<bool> compare_by_bounds(const Store& store, Op op, TermId x, TermId y);

/// For a small term with no variables: the least and the most that it can be, if each operation may be off by `error`
/// times its result, and a logarithm by `error` besides.
[[nodiscard]] std::optional<std::pair<Number, Number>> range_of_constant(const Store& store, TermId real, Number error);

}  // namespace kerneq::term
