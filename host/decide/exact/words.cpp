// The conversions from reals to words.
#include "base/types.h"
#include "decide/exact/operations.h"

namespace kerneq::exact {

using term::Op;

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
