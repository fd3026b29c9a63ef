// A float whose sign and exponent are constants is linear in the fields of its significand.
//
// Kernels convert small integers in this way: under the bits 0x64, a byte b is the half 1024 + b.
#pragma once

#include <optional>

#include "term/store.h"

namespace kerneq::term {

/// The real that the word encodes, if it is of that kind.
[[nodiscard]] std::optional<TermId> with_fixed_exponent(Store& store, TermId word, Type format);

}  // namespace kerneq::term
