// The functions of the maths library. Each keeps its rational values rational, so that ties can be decided.
#include <cmath>

#include "decide/exact/operations.h"
#include "term/ops.h"

namespace kerneq::exact {
namespace {

using term::Op;

Value integer(std::int64_t value) { return Value(Rational(value)); }

Value on_ball(Op op, const Value& x, Precision precision) {
  Ball result;
  term::function_of(op).arb(result, x.enclosure(precision), precision);
  return Value(std::move(result));
}

Value negate(const Value& x, Precision precision) {
  if (x.is_infinite()) return Value::pole(-x.sign().value_or(0));
  if (x.is_rational()) return Value(-x.rational());
  Ball result;
  arb_neg_round(result.get(), x.ball().get(), precision);
  return Value(std::move(result));
}

Value value_of(term::Limit limit, Precision precision) {
  if (limit.times_pi)
    return real_binary(Op::multiply, Value::of(limit.value), on_ball(Op::acos, integer(-1), precision), precision);
  return std::isinf(limit.value) ? Value::pole(limit.value < 0 ? -1 : 1) : Value::of(limit.value);
}

/// What a function gives where a finite `x` is outside its domain, or may be.
std::optional<Value> outside(const term::Interval& domain, const Value& x, Precision precision) {
  for (const auto& [end, beyond] : {std::pair{domain.low, -1}, {domain.high, 1}}) {
    if (std::isinf(end)) continue;
    const std::optional<int> side = end == 0 ? x.sign() : order(x, Value::of(end), precision);
    if (!side) return Value();
    if (*side == beyond) return Value::nan();
  }
  return domain.excludes_zero && x.is_zero() ? std::optional(Value::pole(-1)) : std::nullopt;
}

std::optional<Rational> exact_root(const Rational& x) {
  if (fmpz_is_square(fmpq_numref(x.get())) == 0 || fmpz_is_square(fmpq_denref(x.get())) == 0) return std::nullopt;
  Rational root;
  fmpz_sqrt(fmpq_numref(root.get()), fmpq_numref(x.get()));
  fmpz_sqrt(fmpq_denref(root.get()), fmpq_denref(x.get()));
  return root;
}

std::optional<std::int64_t> exact_log2(const fmpz* positive) {
  const auto twos = static_cast<std::int64_t>(fmpz_val2(positive));
  return static_cast<std::int64_t>(fmpz_bits(positive)) == twos + 1 ? std::optional(twos) : std::nullopt;
}

/// The value at a fraction in the domain, if it is a fraction too.
std::optional<Rational> rational_value(Op op, const Rational& x) {
  if (const term::Function& row = term::function_of(op); row.has_point() && x == Rational::of(row.point.x))
    return Rational::of(row.point.y);
  if (op == Op::floor) return x.floor();
  if (op == Op::sqrt) return exact_root(x);
  if (op != Op::log2) return std::nullopt;
  const auto up = exact_log2(fmpq_numref(x.get()));
  const auto down = exact_log2(fmpq_denref(x.get()));
  return up && down ? std::optional(Rational(*up - *down)) : std::nullopt;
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
    const Value root = real_unary(Op::sqrt, base, precision);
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
  if (!x.is_finite() && !x.is_infinite()) return x;
  if (op == Op::negate) return negate(x, precision);
  const term::Function& function = term::function_of(op);
  if (x.is_infinite())
    return value_of(x.sign() == 1 ? function.at_plus_infinity : function.at_minus_infinity, precision);
  if (auto value = outside(function.domain, x, precision)) return *std::move(value);
  if (auto value = x.is_rational() ? rational_value(op, x.rational()) : std::nullopt) return Value(*std::move(value));
  if (op == Op::abs && x.sign()) return x.sign() == -1 ? negate(x, precision) : x;
  if (op == Op::exp2) return power(integer(2), x, precision);
  return op == Op::rint ? round_to_even(x, precision) : on_ball(op, x, precision);
}

}  // namespace kerneq::exact
