// The functions of the maths library on forms, with the identities that kernels use.
//
// Each result holds where the function is defined. A law that needs a sign, such as log(a * b) = log(a) + log(b), is
// used only for factors whose range shows it.
#pragma once

#include "decide/prove/algebra.h"
#include "term/stamp.h"
#include "term/term.h"

namespace kerneq::prove {

[[nodiscard]] Form exp(Algebra& algebra, Form x);
[[nodiscard]] Form log(Algebra& algebra, Form x);
[[nodiscard]] Form power(Algebra& algebra, Form x, Scalar exponent);
[[nodiscard]] Form absolute(Algebra& algebra, Form x);
/// See `Op::round`.
[[nodiscard]] Form round(Algebra& algebra, Form x, term::Stamp stamp);

[[nodiscard]] Form general_power(Algebra& algebra, Form x, Form y);
/// `op` is of `Family::function`.
[[nodiscard]] Form apply(Algebra& algebra, term::Op op, Form x);

/// Names a function of which nothing is known but that it is one.
[[nodiscard]] constexpr std::uint64_t function_tag(term::Op op, unsigned width = 0, unsigned detail = 0) {
  return static_cast<std::uint64_t>(op) << 32U | width << 16U | detail;
}

}  // namespace kerneq::prove
