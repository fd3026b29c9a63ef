// Sees where the rounding of a term decides something, in the ways that leave no trace in exact terms. Each function
// notes it in the store.
#pragma once

#include "exec/cta/values.h"
#include "term/magic.h"

namespace kerneq::exec {

/// For a sum or a difference, in which `constant` may take away the magic constant that was added to `other`.
void note_magic_constant(Values& values, Type format, const Value& constant, const Value& other);

/// For a comparison, which may be of integers or constants that a format has rounded.
void note_compared(Values& values, term::TermId x, term::TermId y, Type format);

/// For a comparison of terms that has the same outcome on every input, over the reals, or that has an infinity or NaN
/// in it, since it may then be so wherever they are finite.
void note_settled(Values& values, term::Op op, term::TermId x, term::TermId y);

/// For an address or an integer that may reach a cell only as the conditions of selects. The comparisons under it are
/// still the machine's.
void note_discrete(term::Store& store, term::TermId word);
/// For an address or the strand of a shuffle, which may turn on a comparison of floats.
void note_address(term::Store& store, term::TermId word);
/// Those words, from a store of `Arithmetic::machine`.
[[nodiscard]] std::vector<term::TermId> discrete_words(const term::Store& store);

/// Beside the bits of `term::Sensitivities`: a comparison, a difference or a product became a constant, which matters
/// if the program writes integers.
inline constexpr term::Sensitivities kSettled = 128;
/// And a comparison of floats chose an address.
inline constexpr term::Sensitivities kSteered = 64;

}  // namespace kerneq::exec
