// The meaning of the operations on words, for concrete operands.
#pragma once

#include <cstdint>

#include "term/term.h"

namespace kerneq::term {

/// For `word_add` to `remainder_signed`, and the comparisons of words, which give 0 or 1. Operands fit `width`.
[[nodiscard]] std::uint64_t word_result(Op op, unsigned width, std::uint64_t x, std::uint64_t y);

}  // namespace kerneq::term
