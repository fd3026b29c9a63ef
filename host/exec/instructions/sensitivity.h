// Sees where the rounding of a term decides something, in the ways that leave no trace in exact terms. Each function
// notes it in the store.
#pragma once

#include "exec/cta/values.h"
#include "term/magic.h"

namespace kerneq::exec {

/// For a sum of a term and a concrete float, which may take away the magic constant that was added to the term.
void note_magic_constant(Values& values, Type format, const Value& constant, const Value& other);

/// For a comparison, which may be of integers or constants that a format has rounded.
void note_compared(Values& values, term::TermId x, term::TermId y, Type format);

}  // namespace kerneq::exec
