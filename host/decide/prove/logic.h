// Conditions as atoms that are 0 or 1, and selects as polynomials in them.
//
// The order of the reals is taken to be total, which it is where no operand is NaN.
#pragma once

#include "decide/prove/algebra.h"

namespace kerneq::prove {

/// A boolean atom or its negation, held as a form whose coefficient is 1 or -1. The empty product is true.
struct Truth {
  Form literal = Form::constant(1);

  [[nodiscard]] bool is_negated() const { return literal.coefficient.is(-1); }
  [[nodiscard]] Truth operator!() const { return {{literal.monomial, Scalar(is_negated() ? 1 : -1)}}; }
  bool operator==(const Truth&) const = default;
};
inline constexpr Truth kAlways{Form::constant(1)};
inline constexpr Truth kNever{Form::constant(-1)};

/// A form with the sign of `x`, and no factor whose sign is known.
[[nodiscard]] Form sign_part(Algebra& algebra, Form x);

[[nodiscard]] Truth less(Algebra& algebra, Form x, Form y);
[[nodiscard]] Truth equal(Algebra& algebra, Form x, Form y);
[[nodiscard]] Truth both(Algebra& algebra, Truth a, Truth b);
[[nodiscard]] inline Truth either(Algebra& algebra, Truth a, Truth b) { return !both(algebra, !a, !b); }
[[nodiscard]] Form choose(Algebra& algebra, Truth condition, Form then, Form otherwise);

}  // namespace kerneq::prove
