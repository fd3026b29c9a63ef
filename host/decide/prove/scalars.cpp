#include "decide/prove/scalars.h"

#include <flint/ulong_extras.h>

#include <cmath>

namespace kerneq::prove {

using exact::Rational;

std::size_t Scalars::ByValue::operator()(const Rational* x) const {
  const auto digest = [](const fmpz* part) {
    return COEFF_IS_MPZ(*part) ? fmpz_fdiv_ui(part, residue::kPrime) : static_cast<ulong>(*part);
  };
  return absl::HashOf(digest(fmpq_numref(x->get())), digest(fmpq_denref(x->get())));
}

Scalar Scalars::of(Rational value) {
  const std::uint64_t height = value.height();
  if (value.is_integer() && height <= 30)
    return Scalar(static_cast<std::int32_t>(fmpz_get_si(fmpq_numref(value.get()))));
  effort_.spend(1 + height / 32);
  if (const auto found = handles_.find(&value); found != handles_.end()) return found->second;
  if (entries_.size() >= Scalar::kSmall) throw GaveUp();
  Scalar handle;
  handle.bits_ = 2 * static_cast<std::int32_t>(entries_.size()) + 1;
  handles_.emplace(&entries_.emplace_back(Entry{std::move(value)}).value, handle);
  return handle;
}

Scalar Scalars::integer(std::int64_t value) {
  return value > -Scalar::kSmall && value < Scalar::kSmall ? Scalar(static_cast<std::int32_t>(value))
                                                           : of(Rational(value));
}

Rational Scalars::value(Scalar x) const { return x.is_small() ? Rational(x.payload()) : entry(x).value; }

Scalar Scalars::add(Scalar x, Scalar y) {
  if (x.is_small() && y.is_small()) return integer(std::int64_t{x.payload()} + y.payload());
  if (x.is(0) || y.is(0)) return x.is(0) ? y : x;
  return of(value(x) + value(y));
}

Scalar Scalars::multiply(Scalar x, Scalar y) {
  if (x.is_small() && y.is_small()) return integer(std::int64_t{x.payload()} * y.payload());
  if (x.is(1) || y.is(1)) return x.is(1) ? y : x;
  return of(value(x) * value(y));
}

Scalar Scalars::power(Scalar x, std::int32_t exponent) {
  constexpr std::uint64_t kMaxBits = 1 << 16;
  if (x.is(1) || exponent == 1) return x;
  if (x.is(-1)) return exponent % 2 == 0 ? Scalar(1) : x;
  Rational result = value(x);
  if ((x.is(0) && exponent < 0) || result.height() * static_cast<std::uint64_t>(std::abs(exponent)) > kMaxBits) {
    throw GaveUp();
  }
  fmpq_pow_si(result.get(), result.get(), exponent);
  return of(std::move(result));
}

int Scalars::sign(Scalar x) const {
  return x.is_small() ? static_cast<int>(x.payload() > 0) - static_cast<int>(x.payload() < 0) : entry(x).value.sign();
}

bool Scalars::less(Scalar x, Scalar y) const {
  return x.is_small() && y.is_small() ? x.payload() < y.payload() : x != y && value(x) < value(y);
}

Interval Scalars::range(Scalar x) {
  if (x.is_small()) return {static_cast<double>(x.payload()), static_cast<double>(x.payload())};
  Entry& number = entry(x);
  if (!number.range) {
    const Number near = std::fabs(number.value.approximate());
    Interval size{.low = 0, .excludes_zero = true};
    if (near > 1e-300L && near < 1e300L) {
      const bool exact = Rational::of(near) == (number.value.sign() < 0 ? -number.value : number.value);
      size = exact ? Interval::of(near) : Interval::between(near * (1 - 1e-17L), near * (1 + 1e-17L));
    }
    number.range = number.value.sign() < 0 ? -size : size;
  }
  return *number.range;
}

std::uint64_t Scalars::residue(Scalar x) {
  if (x.is_small()) return (residue::kPrime + static_cast<std::uint64_t>(std::int64_t{x.payload()})) % residue::kPrime;
  Entry& number = entry(x);
  if (!number.residue) {
    const ulong below = fmpz_fdiv_ui(fmpq_denref(number.value.get()), residue::kPrime);
    number.residue = residue::multiply(fmpz_fdiv_ui(fmpq_numref(number.value.get()), residue::kPrime),
                                       below == 0 ? 0 : n_invmod(below, residue::kPrime));
  }
  return *number.residue;
}

}  // namespace kerneq::prove
