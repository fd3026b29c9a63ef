// Maxima as sets, with the members' common shift and positive scale moved outside. A minimum is a negated maximum.
#pragma once

#include "decide/prove/algebra.h"

namespace kerneq::prove {

/// Lazy, so that a running maximum costs one step for each element.
[[nodiscard]] Form maximum(Algebra& algebra, Form x, Form y);
[[nodiscard]] inline Form minimum(Algebra& algebra, Form x, Form y) {
  const Form negated = algebra.negate(x);
  return algebra.negate(maximum(algebra, negated, algebra.negate(y)));
}

[[nodiscard]] Form resolve_maximum(Algebra& algebra, AtomId lazy);

}  // namespace kerneq::prove
