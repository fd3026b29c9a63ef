#include "decide/exact/rational.h"

#include <algorithm>
#include <cmath>
#include <memory>

namespace kerneq::exact {
namespace {

/// The integer's leading 64 bits, and the power of two that scales them.
std::pair<Number, long> leading_bits(const fmpz* integer) {
  const long shift = std::max(0L, static_cast<long>(fmpz_bits(integer)) - 64);
  Rational top;
  fmpz* bits = fmpq_numref(top.get());
  fmpz_abs(bits, integer);
  fmpz_fdiv_q_2exp(bits, bits, shift);
  return {static_cast<Number>(fmpz_get_ui(bits)), shift};
}

Rational apply(void (*operation)(fmpq*, const fmpq*, const fmpq*), const Rational& x, const Rational& y) {
  Rational result;
  operation(result.get(), x.get(), y.get());
  return result;
}

}  // namespace

Rational Rational::of(Number value) {
  Rational result;
  if (const auto near = static_cast<double>(value); std::fabs(near) < 0x1p31) {
    const auto whole = static_cast<std::int32_t>(near);
    fmpz_set_si(fmpq_numref(result.get()), whole);
    if (whole == value) return result;
  }
  int exponent = 0;
  const Number significand = std::ldexp(std::frexp(std::fabs(value), &exponent), 64);
  fmpz_set_ui(fmpq_numref(result.get()), static_cast<std::uint64_t>(significand));
  if (exponent >= 64) {
    fmpq_mul_2exp(result.get(), result.get(), exponent - 64);
  } else {
    fmpq_div_2exp(result.get(), result.get(), 64 - exponent);
  }
  return value < 0 ? -result : result;
}

Rational Rational::floor() const {
  Rational result;
  fmpz_fdiv_q(fmpq_numref(result.get()), fmpq_numref(get()), fmpq_denref(get()));
  return result;
}

Number Rational::approximate() const {
  const auto [numerator, up] = leading_bits(fmpq_numref(get()));
  const auto [denominator, down] = leading_bits(fmpq_denref(get()));
  return sign() * std::scalbln(numerator / denominator, up - down);
}

std::string Rational::str() const {
  const std::unique_ptr<char, void (*)(void*)> text(fmpq_get_str(nullptr, 10, get()), flint_free);
  return text.get();
}

Rational operator-(const Rational& x) { return Rational() - x; }
Rational operator+(const Rational& x, const Rational& y) { return apply(fmpq_add, x, y); }
Rational operator-(const Rational& x, const Rational& y) { return apply(fmpq_sub, x, y); }
Rational operator*(const Rational& x, const Rational& y) { return apply(fmpq_mul, x, y); }
Rational operator/(const Rational& x, const Rational& y) { return apply(fmpq_div, x, y); }

}  // namespace kerneq::exact
