// Makes sums, and brings them to a normal form when a function needs its argument in one.
//
// As in SAT sweeping, a new sum whose residue was seen before is proved equal to the older one and replaced by it, so
// that everything built on the two is the same atom.
#pragma once

#include "decide/prove/algebra.h"

namespace kerneq::prove {

[[nodiscard]] Form sum(Algebra& algebra, std::vector<Form> summands);
[[nodiscard]] inline Form add(Algebra& algebra, Form x, Form y) { return sum(algebra, {x, y}); }
[[nodiscard]] inline Form subtract(Algebra& algebra, Form x, Form y) { return sum(algebra, {x, algebra.negate(y)}); }

/// The polynomial as its content times an atom, which is the same for all of its multiples by numbers and exponentials.
[[nodiscard]] Form pack(Algebra& algebra, Polynomial polynomial);

/// `Atom::resolved`, computed if need be.
[[nodiscard]] Form resolve(Algebra& algebra, AtomId id);

/// Resolves the lazy sums and maxima of a product one by one, and does not multiply them out.
[[nodiscard]] Form factored(Algebra& algebra, Form x);

/// The normal form, with nothing lazy or pending.
[[nodiscard]] Form canonical(Algebra& algebra, Form x);

}  // namespace kerneq::prove
