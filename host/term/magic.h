// Adding a magic constant, such as 1.5 * 2^23 in f32, rounds a float to an integer, which taking it away again shows.
// Other powers of two, and their triples, round to other grids.
#pragma once

#include "term/store.h"

namespace kerneq::term {

/// Whether the floats next to the value are 1 apart, or it is 2^k or 1.5 * 2^k and they are from 2^-8 to 2^8 apart.
[[nodiscard]] bool is_magic(Type format, Number value);

/// The same for a literal, a constant with its value on the machine, or a choice among those.
[[nodiscard]] bool is_magic(const Store& store, Type format, TermId real);

/// Whether the term is a sum or a difference with a magic constant in it.
[[nodiscard]] bool has_magic_addend(const Store& store, Type format, TermId real);

}  // namespace kerneq::term
