// Bit-vectors as SMT-LIB defines them, and their conversions from reals.
#include "base/types.h"
#include "decide/exact/operations.h"

namespace kerneq::exact {
namespace {

using term::Op;

std::uint64_t wrapping(Op op, std::uint64_t x, std::uint64_t y, unsigned width) {
  const bool x_negative = sign_extend(x, width) < 0;
  const bool y_negative = sign_extend(y, width) < 0;
  const auto negated_if = [&](bool negative, std::uint64_t bits) {
    return (negative ? -bits : bits) & low_mask(width);
  };
  const auto quotient = [](std::uint64_t a, std::uint64_t b) { return b == 0 ? ~std::uint64_t{0} : a / b; };
  const auto remainder = [](std::uint64_t a, std::uint64_t b) { return b == 0 ? a : a % b; };
  switch (op) {
    case Op::word_add: return x + y;
    case Op::word_subtract: return x - y;
    case Op::word_multiply: return x * y;
    case Op::word_and: return x & y;
    case Op::word_or: return x | y;
    case Op::word_xor: return x ^ y;
    case Op::shift_left: return y >= width ? 0 : x << y;
    case Op::shift_right_unsigned: return y >= width ? 0 : x >> y;
    case Op::shift_right_signed: return static_cast<std::uint64_t>(sign_extend(x, width) >> (y >= width ? 63 : y));
    case Op::divide_unsigned: return quotient(x, y);
    case Op::remainder_unsigned: return remainder(x, y);
    case Op::divide_signed:
      return negated_if(x_negative != y_negative, quotient(negated_if(x_negative, x), negated_if(y_negative, y)));
    default: return negated_if(x_negative, remainder(negated_if(x_negative, x), negated_if(y_negative, y)));
  }
}

}  // namespace

Value word_binary(Op op, std::uint64_t x, std::uint64_t y, unsigned width) {
  switch (op) {
    case Op::word_equal: return Value::truth(x == y);
    case Op::less_unsigned: return Value::truth(x < y);
    case Op::less_signed: return Value::truth(sign_extend(x, width) < sign_extend(y, width));
    default: return Value::word(wrapping(op, x, y, width) & low_mask(width));
  }
}

Value to_integer(Op op, const Value& x, unsigned width, Precision precision) {
  if (!x.is_known()) return {};
  if (x.is_nan()) return Value::word(0);
  const bool is_signed = op == Op::to_signed;
  const auto greatest = static_cast<Number>(low_mask(is_signed ? width - 1 : width));
  const Value below = real_binary(Op::min, x, Value::of(greatest), precision);
  const Value clamped = real_binary(Op::max, below, Value::of(is_signed ? -greatest - 1 : 0), precision);
  if (!clamped.is_rational() || !clamped.rational().is_integer()) return {};
  return Value::word(encode(is_signed ? Type::i64 : Type::u64, clamped.approximate()) & low_mask(width));
}

Value to_bits(const Value& x, Type format) {
  if (!x.is_rational() && !x.is_infinite()) return {};
  const std::uint64_t bits = encode(format, x.approximate());
  return x.is_infinite() || Value::of(decode(format, bits)).identical(x) ? Value::word(bits) : Value();
}

}  // namespace kerneq::exact
