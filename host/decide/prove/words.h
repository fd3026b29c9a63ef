// Words as polynomials modulo 2^width.
//
// A word's form is any integer that is congruent to it. It is the word's value only where its range rules out wrapping.
#pragma once

#include "decide/prove/algebra.h"
#include "term/store.h"

namespace kerneq::prove {

/// The same form for congruent polynomials.
[[nodiscard]] Form reduced(Algebra& algebra, Form word, unsigned width);

[[nodiscard]] Form word_value(Algebra& algebra, Form word, unsigned width, bool is_signed);

/// The form of a word that is not a leaf or a select, from those of its operands.
[[nodiscard]] Form apply_to_words(Algebra& algebra, const term::Store& store, term::TermId term,
                                  std::span<const Form> operands);

}  // namespace kerneq::prove
