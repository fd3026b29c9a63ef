// Finds the float in a word that only carries it about.
//
// Keeping the upper half of an f32 is a rounding to bf16, and tf32 has its like. Like any other, it is the identity in
// a store of `Arithmetic::exact`, and a stamp in one of `Arithmetic::machine`.
#pragma once

#include <optional>

#include "term/store.h"

namespace kerneq::term {

/// The real that the word encodes, if that can be had without looking at bits.
[[nodiscard]] std::optional<TermId> unpacked_real(Store& store, TermId word, Type format);

}  // namespace kerneq::term
