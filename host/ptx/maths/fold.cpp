// Operations on constants, as the machine does them.

#include <algorithm>
#include <bit>
#include <cmath>

#include "ptx/maths/values.h"

namespace kerneq::ptx::maths {
namespace {

using Folded = std::optional<std::uint64_t>;

Folded fold_words(Op op, unsigned bits, std::uint64_t a, std::uint64_t b) {
  switch (op) {
    case Op::add: return a + b;
    case Op::neg: return -a;
    case Op::mul: return a * b;
    case Op::and_: return a & b;
    case Op::or_: return a | b;
    case Op::xor_: return a ^ b;
    case Op::shl: return b < bits ? a << b : 0;
    case Op::shr_unsigned: return b < bits ? a >> b : 0;
    case Op::shr_signed: return sign_extend(a, bits) >> std::min<std::uint64_t>(b, 63);
    case Op::eq: return a == b;
    case Op::lt_unsigned: return a < b;
    case Op::lt_signed: return sign_extend(a, bits) < sign_extend(b, bits);
    case Op::low:
    case Op::zero_extend: return a;
    case Op::sign_extend: return sign_extend(a, bits);
    case Op::high: return a >> 32U;
    case Op::pack: return a | b << 32U;
    case Op::abs: return a & (top_bit(bits) - 1);
    default: return std::nullopt;
  }
}

// A double has bits enough that rounding twice does no harm to one operation on floats.
std::optional<double> fold_floats(Op op, double a, double b) {
  switch (op) {
    case Op::fadd: return a + b;
    case Op::fmul: return a * b;
    case Op::fdiv: return a / b;
    case Op::rcp: return 1 / a;
    case Op::widen:
    case Op::narrow: return a;
    case Op::trunc: return std::trunc(a);
    case Op::floor: return std::floor(a);
    case Op::rint: return std::nearbyint(a);
    default: return std::nullopt;
  }
}

}  // namespace

double decode_float(unsigned bits, std::uint64_t number) {
  return bits == 32 ? std::bit_cast<float>(static_cast<std::uint32_t>(number)) : std::bit_cast<double>(number);
}

std::uint64_t encode_float(unsigned bits, double number) {
  return bits == 32 ? std::bit_cast<std::uint32_t>(static_cast<float>(number)) : std::bit_cast<std::uint64_t>(number);
}

std::optional<std::uint64_t> fold(const Values& values, const Node& node) {
  if (node.sources.size() > 2) return std::nullopt;
  const unsigned bits = values[node.sources.front()].bits;
  const std::uint64_t a = *values.as_constant(node.sources.front());
  const std::uint64_t b = *values.as_constant(node.sources.back());
  if (const Folded word = fold_words(node.op, bits, a, b)) return word;
  if (node.op == Op::from_signed) return encode_float(32, static_cast<double>(sign_extend(a, 32)));

  const double x = decode_float(bits, a);
  const double y = decode_float(bits, b);
  if (node.op == Op::flt) return x < y;
  if (node.op == Op::fle) return x <= y;
  if (node.op == Op::feq) return x == y;
  const std::optional<double> number = fold_floats(node.op, x, y);
  return number && !std::isnan(*number) ? Folded(encode_float(node.bits, *number)) : std::nullopt;
}

}  // namespace kerneq::ptx::maths
