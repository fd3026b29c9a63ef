// The meaning of each operation on values: exact where that is cheap, and otherwise an enclosure.
#pragma once

#include <cstdint>

#include "decide/exact/value.h"
#include "term/stamp.h"
#include "term/term.h"

namespace kerneq::exact {

/// `negate`, or one of `Family::function`.
[[nodiscard]] Value real_unary(term::Op op, const Value& x, Precision precision);
/// One of `Family::arithmetic` that has two operands.
[[nodiscard]] Value real_binary(term::Op op, const Value& x, const Value& y, Precision precision);
/// As in C.
[[nodiscard]] Value power(const Value& base, const Value& exponent, Precision precision);
/// See `Op::round`. Unknown if the stamp has no documented error.
[[nodiscard]] Value round(const Value& x, term::Stamp stamp, Precision precision);
/// One of `Family::real_comparison`.
[[nodiscard]] Value compare_reals(term::Op op, const Value& x, const Value& y, Precision precision);
/// The sign of x - y, for finite or infinite values. None if the balls overlap.
[[nodiscard]] std::optional<int> order(const Value& x, const Value& y, Precision precision);
/// The rational itself, or a ball once it is so long that exact arithmetic would not end.
[[nodiscard]] Value bounded(Rational value, Precision precision);

/// `to_signed` and `to_unsigned`.
[[nodiscard]] Value to_integer(term::Op op, const Value& x, unsigned width, Precision precision);
/// Unknown unless `format` holds the value.
[[nodiscard]] Value to_bits(const Value& x, Type format);

}  // namespace kerneq::exact
