// Loops in terms: a summary of any number of turns that all do the same.
//
// In a loop's body an `Op::carried` is a real as the turn finds it, and a variable on a stream with a `Step` is another
// element in each turn. The number of turns is not in the store: whoever holds the term knows it, and it is at least 1.
// A `Copier` unrolls loops, so only templates and tapes have to know of them.
#pragma once

#include <span>
#include <vector>

#include "term/store.h"

namespace kerneq::term {

/// One real that a loop carries from turn to turn. None of the three is marked or has an infinity.
struct Recurrence {
  TermId carried;
  TermId initial;  ///< outside the loop
  TermId next;     ///< in the body
};

/// What the first of `recurrences` holds after the last turn. The others are all that it depends on, in any turn.
[[nodiscard]] TermId after_loop(Store& store, std::span<const Recurrence> recurrences);

/// Of an `Op::loop`, as `after_loop` was given them.
[[nodiscard]] std::vector<Recurrence> recurrences_of(const Store& store, TermId loop);

/// Of an `Op::loop` or an `Op::carried`.
[[nodiscard]] LoopId loop_of(const Store& store, TermId term);

}  // namespace kerneq::term
