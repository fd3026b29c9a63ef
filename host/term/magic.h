// Adding a magic constant, such as 1.5 * 2^23 in f32, rounds a float to an integer, which taking it away again shows.
#pragma once

#include <cmath>

#include "term/store.h"

namespace kerneq::term {

/// Whether the floats next to the value are 1 apart.
[[nodiscard]] inline bool is_magic(Type format, Number value) {
  return std::isfinite(value) && value != 0 && std::ilogb(value) == precision(format) - 1;
}

/// Whether the term is a literal that is magic in its own format.
[[nodiscard]] inline bool is_magic(const Store& store, TermId real) {
  const auto value = store.literal_value(real);
  return value && is_magic(store.format(real), *value);
}

/// Whether the term, under any stamps, is a sum or a difference with a magic constant in it.
[[nodiscard]] inline bool has_magic_addend(const Store& store, TermId real) {
  while (store.op(real) == Op::stamp || store.op(real) == Op::negate) real = store.left(real);
  const Op op = store.op(real);
  if (op == Op::add || op == Op::subtract)
    return is_magic(store, store.left(real)) || is_magic(store, store.right(real));
  return op == Op::sum && std::ranges::any_of(store.runs(real), [&](const Run& run) {
           return run.right == kOne && is_magic(store, run.left_at(run.count - 1));
         });
}

}  // namespace kerneq::term
