// The meaning of each operation on values: exact where that is cheap, and otherwise an enclosure.
#pragma once

#include <cstdint>

#include "decide/exact/value.h"
#include "term/stamp.h"
#include "term/term.h"

namespace kerneq::exact {

/// `negate`, and `abs` to `rint`.
[[nodiscard]] Value real_unary(term::Op op, const Value& x, Precision precision);
/// `add` to `divide`, `max`, `min` and `pow`.
[[nodiscard]] Value real_binary(term::Op op, const Value& x, const Value& y, Precision precision);
/// As in C.
[[nodiscard]] Value power(const Value& base, const Value& exponent, Precision precision);
/// See `Op::round`. Unknown if the stamp has no documented error.
[[nodiscard]] Value round(const Value& x, term::Stamp stamp, Precision precision);
/// `less`, `less_equal`, `equal` and `differs`.
[[nodiscard]] Value compare_reals(term::Op op, const Value& x, const Value& y, Precision precision);
/// The sign of x - y, for finite or infinite values. None if the balls overlap.
[[nodiscard]] std::optional<int> order(const Value& x, const Value& y, Precision precision);
/// The rational itself, or a ball once it is so long that exact arithmetic would not end.
[[nodiscard]] Value bounded(Rational value, Precision precision);

/// `word_add` to `remainder_signed`, and the comparisons of words, on operands of that width.
[[nodiscard]] Value word_binary(term::Op op, std::uint64_t x, std::uint64_t y, unsigned width);
/// `to_signed` and `to_unsigned`.
[[nodiscard]] Value to_integer(term::Op op, const Value& x, unsigned width, Precision precision);
/// Unknown unless `format` holds the value.
[[nodiscard]] Value to_bits(const Value& x, Type format);

}  // namespace kerneq::exact
