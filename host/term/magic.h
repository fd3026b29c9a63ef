// Adding a magic constant, such as 1.5 * 2^23 in f32, rounds a float to an integer, which taking it away again shows.
#pragma once

#include <algorithm>
#include <cmath>

#include "term/store.h"

namespace kerneq::term {

/// Whether the floats next to the value are 1 apart.
[[nodiscard]] inline bool is_magic(Type format, Number value) {
  return std::isfinite(value) && value != 0 && std::ilogb(value) == precision(format) - 1;
}

/// The same for a term that is a literal, or a constant with its value on the machine.
[[nodiscard]] inline bool is_magic(const Store& store, Type format, TermId real) {
  return is_magic(format, store.literal_value(store.op(real) == Op::stamp ? store.right(real) : real).value_or(0));
}

/// Whether the term is a sum or a difference with a magic constant in it.
[[nodiscard]] inline bool has_magic_addend(const Store& store, Type format, TermId real) {
  const Op op = store.op(real);
  if (op == Op::add || op == Op::subtract)
    return is_magic(store, format, store.left(real)) || is_magic(store, format, store.right(real));
  return op == Op::sum && std::ranges::any_of(store.runs(real), [&](const Run& run) {
           return run.right == kOne && is_magic(store, format, run.left_at(run.count - 1));
         });
}

}  // namespace kerneq::term
