// The functions of the maths library. Each keeps its rational values rational, so that ties can be decided.
#include "decide/exact/operations.h"

namespace kerneq::exact {
namespace {

using term::Op;

Value integer(std::int64_t value) { return Value(Rational(value)); }

template <class Function>
Value on_ball(Function function, const Value& x, Precision precision) {
  Ball result;
  function(result.get(), x.enclosure(precision).get(), precision);
  return Value(std::move(result));
}

Value negate(const Value& x, Precision precision) {
  if (x.is_infinite()) return Value::pole(-x.sign().value_or(0));
  return x.is_rational() ? Value(-x.rational()) : on_ball(arb_neg_round, x, precision);
}

Value at_infinity(Op op, int sign) {
  switch (op) {
    case Op::negate: return Value::pole(-sign);
    case Op::abs: return Value::pole(1);
    case Op::exp:
    case Op::exp2: return sign > 0 ? Value::pole(1) : integer(0);
    case Op::log:
    case Op::log2:
    case Op::sqrt: return sign > 0 ? Value::pole(1) : Value::nan();
    case Op::sin:
    case Op::cos: return Value::nan();
    case Op::tanh:
    case Op::erf: return integer(sign);
    case Op::floor:
    case Op::rint: return Value::pole(sign);
    default: return {};
  }
}

Value square_root(const Value& x, Precision precision) {
  if (!x.sign()) return {};
  if (x.sign() == -1) return Value::nan();
  const fmpq* square = x.rational().get();
  if (!x.is_rational() || fmpz_is_square(fmpq_numref(square)) == 0 || fmpz_is_square(fmpq_denref(square)) == 0) {
    return on_ball(arb_sqrt, x, precision);
  }
  Rational root;
  fmpz_sqrt(fmpq_numref(root.get()), fmpq_numref(square));
  fmpz_sqrt(fmpq_denref(root.get()), fmpq_denref(square));
  return Value(std::move(root));
}

std::optional<std::int64_t> exact_log2(const fmpz* positive) {
  const auto twos = static_cast<std::int64_t>(fmpz_val2(positive));
  return static_cast<std::int64_t>(fmpz_bits(positive)) == twos + 1 ? std::optional(twos) : std::nullopt;
}

Value logarithm(Op op, const Value& x, Precision precision) {
  if (!x.sign()) return {};
  if (x.sign() != 1) return x.is_zero() ? Value::pole(-1) : Value::nan();
  if (op == Op::log) return on_ball(arb_log, x, precision);
  if (x.is_rational()) {
    const auto up = exact_log2(fmpq_numref(x.rational().get()));
    const auto down = exact_log2(fmpq_denref(x.rational().get()));
    if (up && down) return integer(*up - *down);
  }
  return real_binary(Op::divide, on_ball(arb_log, x, precision), on_ball(arb_log, integer(2), precision), precision);
}

bool is_odd_integer(const Value& x) {
  return x.is_rational() && x.rational().is_integer() && fmpz_is_odd(fmpq_numref(x.rational().get())) != 0;
}

/// Whether the value is certainly an integer or certainly not.
bool is_integrality_known(const Value& x) { return x.is_rational() || arb_contains_int(x.ball().get()) == 0; }

Value round_to_even(const Value& x, Precision precision) {
  const Value raised = real_binary(Op::add, x, Value(Rational(1, 2)), precision);
  if (!raised.is_finite() || !is_integrality_known(raised)) return {};
  if (is_odd_integer(raised)) return Value(raised.rational() - Rational(1));
  return real_unary(Op::floor, raised, precision);
}

Value absolute(const Value& x, Precision precision) {
  if (x.sign()) return x.sign() == -1 ? negate(x, precision) : x;
  return on_ball([](arb_ptr result, arb_srcptr ball, Precision) { arb_abs(result, ball); }, x, precision);
}

/// The base is finite, and not 0 if the exponent is negative.
Value integer_power(const Value& base, const Rational& exponent, Precision precision) {
  constexpr std::uint64_t kMostBits = 1U << 16U;
  const fmpz* count = fmpq_numref(exponent.get());
  if (base.is_rational() && exponent.height() <= 16 && base.rational().height() << exponent.height() <= kMostBits) {
    Rational result;
    fmpq_pow_si(result.get(), base.rational().get(), fmpz_get_si(count));
    return bounded(std::move(result), precision);
  }
  Ball result;
  arb_pow_fmpz(result.get(), base.enclosure(precision).get(), count, precision);
  return Value(std::move(result));
}

Value finite_power(const Value& base, const Value& exponent, Precision precision) {
  if (exponent.is_rational() && exponent.rational().is_integer()) {
    return integer_power(base, exponent.rational(), precision);
  }
  if (!base.sign()) return {};
  if (base.sign() == -1) return is_integrality_known(exponent) ? Value::nan() : Value();
  if (exponent.is_rational() && (exponent.rational() * Rational(2)).is_integer()) {
    const Value root = square_root(base, precision);
    return root.is_finite() ? integer_power(root, exponent.rational() * Rational(2), precision) : Value();
  }
  Ball result;
  arb_pow(result.get(), base.enclosure(precision).get(), exponent.enclosure(precision).get(), precision);
  return Value(std::move(result));
}

}  // namespace

Value power(const Value& base, const Value& exponent, Precision precision) {
  if (exponent.is_zero() || base.identical(integer(1))) return integer(1);
  if (exponent.is_nan()) return base.is_nan() || order(base, integer(1), precision) ? Value::nan() : Value();
  const std::optional<int> direction = exponent.sign();
  if (base.is_nan()) return direction ? Value::nan() : Value();
  if (exponent.is_infinite()) {
    const std::optional<int> size = order(real_unary(Op::abs, base, precision), integer(1), precision);
    if (!size) return {};
    if (*size == 0) return integer(1);
    return size == direction ? Value::pole(1) : integer(0);
  }
  if (base.is_finite() && !base.is_zero()) return finite_power(base, exponent, precision);
  if (!direction) return {};
  if (base.is_zero() == (*direction > 0)) return integer(0);
  if (base.sign() != -1) return Value::pole(1);
  return is_integrality_known(exponent) ? Value::pole(is_odd_integer(exponent) ? -1 : 1) : Value();
}

Value real_unary(Op op, const Value& x, Precision precision) {
  if (x.is_infinite()) return at_infinity(op, x.sign().value_or(0));
  if (!x.is_finite()) return x;
  switch (op) {
    case Op::negate: return negate(x, precision);
    case Op::abs: return absolute(x, precision);
    case Op::exp: return x.is_zero() ? integer(1) : on_ball(arb_exp, x, precision);
    case Op::exp2: return power(integer(2), x, precision);
    case Op::log:
    case Op::log2: return logarithm(op, x, precision);
    case Op::sqrt: return square_root(x, precision);
    case Op::sin: return x.is_zero() ? x : on_ball(arb_sin, x, precision);
    case Op::cos: return x.is_zero() ? integer(1) : on_ball(arb_cos, x, precision);
    case Op::tanh: return x.is_zero() ? x : on_ball(arb_tanh, x, precision);
    case Op::erf: return x.is_zero() ? x : on_ball(arb_hypgeom_erf, x, precision);
    case Op::floor: return x.is_rational() ? Value(x.rational().floor()) : on_ball(arb_floor, x, precision);
    case Op::rint: return round_to_even(x, precision);
    default: return {};
  }
}

}  // namespace kerneq::exact
