// An exact fraction that owns its FLINT handle.
#pragma once

#include <flint/flint.h>
#include <flint/fmpq.h>
#include <flint/fmpz.h>

#include <compare>
#include <cstdint>
#include <string>

#include "kerneq/spec.h"

namespace kerneq::exact {

class Rational {
 public:
  Rational() { fmpq_init(&value_); }
  /// `denominator` must not be 0.
  explicit Rational(std::int64_t numerator, std::uint64_t denominator = 1) : Rational() {
    fmpq_set_si(&value_, numerator, denominator);
  }
  /// `value` must be finite.
  [[nodiscard]] static Rational of(Number value);

  Rational(const Rational& other) : Rational() { fmpq_set(&value_, &other.value_); }
  Rational(Rational&& other) noexcept : Rational() { fmpq_swap(&value_, &other.value_); }
  Rational& operator=(Rational other) noexcept {
    fmpq_swap(&value_, &other.value_);
    return *this;
  }
  ~Rational() { fmpq_clear(&value_); }

  [[nodiscard]] fmpq* get() { return &value_; }
  [[nodiscard]] const fmpq* get() const { return &value_; }

  [[nodiscard]] int sign() const { return fmpq_sgn(&value_); }
  [[nodiscard]] bool is_zero() const { return fmpq_is_zero(&value_) != 0; }
  [[nodiscard]] bool is_one() const { return fmpq_is_one(&value_) != 0; }
  [[nodiscard]] bool is_integer() const { return fmpz_is_one(fmpq_denref(&value_)) != 0; }
  /// The bits of the longer of numerator and denominator.
  [[nodiscard]] std::uint64_t height() const { return fmpq_height_bits(&value_); }
  [[nodiscard]] Rational floor() const;
  /// Exact if a `Number` holds the value, and otherwise within a unit in the last place.
  [[nodiscard]] Number approximate() const;
  /// "3" or "-1/2".
  [[nodiscard]] std::string str() const;

  friend Rational operator-(const Rational& x);
  friend Rational operator+(const Rational& x, const Rational& y);
  friend Rational operator-(const Rational& x, const Rational& y);
  friend Rational operator*(const Rational& x, const Rational& y);
  /// `y` must not be 0.
  friend Rational operator/(const Rational& x, const Rational& y);
  friend bool operator==(const Rational& x, const Rational& y) { return fmpq_equal(x.get(), y.get()) != 0; }
  friend std::strong_ordering operator<=>(const Rational& x, const Rational& y) {
    return fmpq_cmp(x.get(), y.get()) <=> 0;
  }

 private:
  fmpq value_;
};

}  // namespace kerneq::exact
