// Exact fractions in 32 bits: a small integer stands for itself, and any other number is interned.
//
// Equal numbers have equal handles, so that monomials and polynomials hash and compare as plain data.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <compare>
#include <cstdint>
#include <deque>
#include <optional>

#include "decide/exact/rational.h"
#include "decide/prove/effort.h"
#include "decide/prove/interval.h"

namespace kerneq::prove {

/// Ordered as handles, and not as numbers.
class Scalar {
 public:
  static constexpr std::int64_t kSmall = 1 << 30;

  constexpr Scalar() = default;
  /// Of magnitude below `kSmall`.
  constexpr explicit Scalar(std::int32_t small) : bits_(2 * small) {}

  [[nodiscard]] constexpr bool is_small() const { return (bits_ & 1) == 0; }
  /// The integer if it is small, and otherwise its place in the table.
  [[nodiscard]] constexpr std::int32_t payload() const { return bits_ >> 1; }
  [[nodiscard]] constexpr bool is(std::int32_t small) const { return bits_ == 2 * small; }
  [[nodiscard]] constexpr std::uint32_t bits() const { return static_cast<std::uint32_t>(bits_); }

  constexpr auto operator<=>(const Scalar&) const = default;

 private:
  friend class Scalars;
  std::int32_t bits_ = 0;
};

/// Arithmetic modulo 2^61 - 1, for the residues that suggest which sums are equal.
namespace residue {
inline constexpr std::uint64_t kPrime = (std::uint64_t{1} << 61U) - 1;
[[nodiscard]] inline std::uint64_t add(std::uint64_t a, std::uint64_t b) { return (a + b) % kPrime; }
[[nodiscard]] inline std::uint64_t multiply(std::uint64_t a, std::uint64_t b) {
  const __uint128_t product = static_cast<__uint128_t>(a) * b;
  return add(static_cast<std::uint64_t>(product) & kPrime, static_cast<std::uint64_t>(product >> 61U));
}
}  // namespace residue

class Scalars {
 public:
  explicit Scalars(Effort& effort) : effort_(effort) {}

  [[nodiscard]] Scalar of(exact::Rational value);
  [[nodiscard]] Scalar integer(std::int64_t value);
  [[nodiscard]] Scalar number(Number value) { return of(exact::Rational::of(value)); }
  [[nodiscard]] exact::Rational value(Scalar x) const;

  [[nodiscard]] Scalar add(Scalar x, Scalar y);
  [[nodiscard]] Scalar multiply(Scalar x, Scalar y);
  [[nodiscard]] Scalar negate(Scalar x) { return multiply(x, Scalar(-1)); }
  [[nodiscard]] Scalar subtract(Scalar x, Scalar y) { return add(x, negate(y)); }
  [[nodiscard]] Scalar magnitude(Scalar x) { return sign(x) < 0 ? negate(x) : x; }
  [[nodiscard]] Scalar floor(Scalar x) { return x.is_small() ? x : of(value(x).floor()); }
  /// Gives up on an inverse of 0, and on a result that would be huge.
  [[nodiscard]] Scalar power(Scalar x, std::int32_t exponent);
  [[nodiscard]] Scalar divide(Scalar x, Scalar y) { return multiply(x, power(y, -1)); }

  [[nodiscard]] int sign(Scalar x) const;
  [[nodiscard]] bool less(Scalar x, Scalar y) const;
  [[nodiscard]] bool is_integer(Scalar x) const { return x.is_small() || entry(x).value.is_integer(); }
  [[nodiscard]] Interval range(Scalar x);
  [[nodiscard]] std::uint64_t residue(Scalar x);

 private:
  struct Entry {
    exact::Rational value;
    std::optional<Interval> range;
    std::optional<std::uint64_t> residue;
  };
  struct ByValue {
    std::size_t operator()(const exact::Rational* x) const;
    bool operator()(const exact::Rational* x, const exact::Rational* y) const { return *x == *y; }
  };

  [[nodiscard]] const Entry& entry(Scalar x) const { return entries_[static_cast<std::size_t>(x.payload())]; }
  [[nodiscard]] Entry& entry(Scalar x) { return entries_[static_cast<std::size_t>(x.payload())]; }

  Effort& effort_;
  std::deque<Entry> entries_;
  absl::flat_hash_map<const exact::Rational*, Scalar, ByValue, ByValue> handles_;
};

}  // namespace kerneq::prove
