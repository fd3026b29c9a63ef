// The meaning of the operations on words, for concrete operands.
#pragma once

#include <algorithm>
#include <cstdint>
#include <stdexcept>

#include "base/types.h"
#include "term/term.h"

namespace kerneq::term {

/// For `word_add` to `remainder_signed`, and the comparisons of words, which give 0 or 1. Operands fit `width`.
/// It is inlined so that a loop with a constant `op` has no switch in it.
[[nodiscard, gnu::always_inline]] constexpr std::uint64_t word_result(Op op, unsigned width, std::uint64_t x,
                                                                      std::uint64_t y) {
  const std::uint64_t all = low_mask(width);
  const std::int64_t signed_x = sign_extend(x, width);
  const std::int64_t signed_y = sign_extend(y, width);
  switch (op) {
    case Op::word_add: return (x + y) & all;
    case Op::word_subtract: return (x - y) & all;
    case Op::word_multiply: return x * y & all;
    case Op::word_and: return x & y;
    case Op::word_or: return x | y;
    case Op::word_xor: return x ^ y;
    case Op::shift_left: return y < width ? x << y & all : 0;
    case Op::shift_right_unsigned: return y < width ? x >> y : 0;
    case Op::shift_right_signed: return static_cast<std::uint64_t>(signed_x >> std::min<std::uint64_t>(y, 63)) & all;
    case Op::divide_unsigned: return y == 0 ? all : x / y;
    case Op::remainder_unsigned: return y == 0 ? x : x % y;
    case Op::divide_signed:
      if (y == 0) return signed_x < 0 ? 1 : all;
      return (signed_y == -1 ? -x : static_cast<std::uint64_t>(signed_x / signed_y)) & all;
    case Op::remainder_signed:
      if (y == 0) return x;
      return signed_y == -1 ? 0 : static_cast<std::uint64_t>(signed_x % signed_y) & all;
    case Op::word_equal: return x == y ? 1 : 0;
    case Op::less_unsigned: return x < y ? 1 : 0;
    case Op::less_signed: return signed_x < signed_y ? 1 : 0;
    default: throw std::logic_error("an operator on words has no value");
  }
}

}  // namespace kerneq::term
