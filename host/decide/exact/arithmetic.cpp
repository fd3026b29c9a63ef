// The four operations, max, min and comparisons, on reals that may be infinite or NaN.
#include "decide/exact/operations.h"
#include "term/ops.h"

namespace kerneq::exact {
namespace {

using term::Op;

template <class Operation>
Value on_balls(Operation operation, const Value& x, const Value& y, Precision precision) {
  Ball result;
  operation(result.get(), x.enclosure(precision).get(), y.enclosure(precision).get(), precision);
  return Value(std::move(result));
}

bool is_one(const Value& x) { return x.is_rational() && x.rational().is_one(); }

/// An infinity with the sign of x times y, or NaN if that is 0.
Value pole_like_product(std::optional<int> x, std::optional<int> y) {
  if (!x || !y) return {};
  return *x * *y == 0 ? Value::nan() : Value::pole(*x * *y);
}

Value add(const Value& x, const Value& y, Precision precision) {
  if (x.is_infinite() && y.is_infinite() && x.sign() != y.sign()) return Value::nan();
  if (x.is_infinite() || y.is_zero()) return x;
  if (y.is_infinite() || x.is_zero()) return y;
  if (x.is_rational() && y.is_rational()) return bounded(x.rational() + y.rational(), precision);
  return on_balls(arb_add, x, y, precision);
}

Value subtract(const Value& x, const Value& y, Precision precision) {
  if (x.is_finite() && x.identical(y)) return Value(Rational());
  return add(x, real_unary(Op::negate, y, precision), precision);
}

Value multiply(const Value& x, const Value& y, Precision precision) {
  if (x.is_infinite() || y.is_infinite()) return pole_like_product(x.sign(), y.sign());
  if (x.is_zero() || is_one(y)) return x;
  if (y.is_zero() || is_one(x)) return y;
  if (x.is_rational() && y.is_rational()) return bounded(x.rational() * y.rational(), precision);
  return on_balls(arb_mul, x, y, precision);
}

Value divide(const Value& x, const Value& y, Precision precision) {
  if (y.is_infinite()) return x.is_infinite() ? Value::nan() : Value(Rational());
  if (!y.sign()) return {};
  if (y.is_zero()) return pole_like_product(x.sign(), 1);
  if (x.is_infinite()) return pole_like_product(x.sign(), y.sign());
  if (x.is_zero() || is_one(y)) return x;
  if (x.identical(y)) return Value(Rational(1));
  if (x.is_rational() && y.is_rational()) return bounded(x.rational() / y.rational(), precision);
  return on_balls(arb_div, x, y, precision);
}

Value extremum(Op op, const Value& x, const Value& y, Precision precision) {
  if (x.is_nan()) return y;
  if (y.is_nan()) return x;
  if (const std::optional<int> sign = order(x, y, precision)) return (*sign >= 0) == (op == Op::max) ? x : y;
  return op == Op::max ? on_balls(arb_max, x, y, precision) : on_balls(arb_min, x, y, precision);
}

}  // namespace

Value bounded(Rational value, Precision precision) {
  constexpr std::uint64_t kBitsPerBitOfPrecision = 32;
  if (value.height() <= kBitsPerBitOfPrecision * precision) return Value(std::move(value));
  return Value(Ball(value.get(), precision));
}

std::optional<int> order(const Value& x, const Value& y, Precision precision) {
  const auto sign_of = [](int difference) { return (difference > 0 ? 1 : 0) - (difference < 0 ? 1 : 0); };
  if (x.is_rational() && y.is_rational()) return sign_of(fmpq_cmp(x.rational().get(), y.rational().get()));
  if (x.is_infinite() || y.is_infinite()) {
    const auto rank = [](const Value& value) { return value.is_infinite() ? value.sign().value_or(0) : 0; };
    return sign_of(rank(x) - rank(y));
  }
  return subtract(x, y, precision).sign();
}

Value real_binary(Op op, const Value& x, const Value& y, Precision precision) {
  if (!x.is_known() || !y.is_known()) return {};
  if (op == Op::max || op == Op::min) return extremum(op, x, y, precision);
  if (op == Op::pow) return power(x, y, precision);
  if (x.is_nan() || y.is_nan()) return Value::nan();
  if (op == Op::add) return add(x, y, precision);
  if (op == Op::subtract) return subtract(x, y, precision);
  if (op == Op::multiply) return multiply(x, y, precision);
  return op == Op::divide ? divide(x, y, precision) : Value();
}

Value compare_reals(Op op, const Value& x, const Value& y, Precision precision) {
  if (!x.is_known() || !y.is_known()) return {};
  if (x.is_nan() || y.is_nan()) return Value::truth(op == Op::differs && x.is_nan() != y.is_nan());
  const std::optional<int> sign = order(x, y, precision);
  return sign ? Value::truth(term::operator_of(op).holds(*sign)) : Value();
}

}  // namespace kerneq::exact
