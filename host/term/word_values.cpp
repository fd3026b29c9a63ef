#include "term/word_values.h"

#include <algorithm>

#include "base/types.h"

namespace kerneq::term {
namespace {

std::uint64_t unmasked(Op op, unsigned width, std::uint64_t x, std::uint64_t y) {
  const __int128_t signed_x = sign_extend(x, width);
  const __int128_t signed_y = sign_extend(y, width);
  switch (op) {
    case Op::word_add: return x + y;
    case Op::word_subtract: return x - y;
    case Op::word_multiply: return x * y;
    case Op::word_and: return x & y;
    case Op::word_or: return x | y;
    case Op::word_xor: return x ^ y;
    case Op::shift_left: return y < width ? x << y : 0;
    case Op::shift_right_unsigned: return y < width ? x >> y : 0;
    case Op::shift_right_signed: return static_cast<std::uint64_t>(signed_x >> std::min<std::uint64_t>(y, width));
    case Op::divide_unsigned: return y == 0 ? ~std::uint64_t{0} : x / y;
    case Op::remainder_unsigned: return y == 0 ? x : x % y;
    case Op::divide_signed:
      if (y == 0) return signed_x < 0 ? 1 : ~std::uint64_t{0};
      return static_cast<std::uint64_t>(signed_x / signed_y);
    case Op::remainder_signed: return y == 0 ? x : static_cast<std::uint64_t>(signed_x % signed_y);
    case Op::word_equal: return x == y ? 1 : 0;
    case Op::less_unsigned: return x < y ? 1 : 0;
    default: return signed_x < signed_y ? 1 : 0;
  }
}

}  // namespace

std::uint64_t word_result(Op op, unsigned width, std::uint64_t x, std::uint64_t y) {
  return unmasked(op, width, x, y) & low_mask(width);
}

}  // namespace kerneq::term
