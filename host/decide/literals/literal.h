// Which float literals are taken at their word, and how far the others may be from what they stand for.
#pragma once

#include <cmath>
#include <compare>

#include "kerneq/spec.h"
#include "term/store.h"

namespace kerneq::literals {

/// Without its sign, since c and -c must be read alike.
struct Literal {
  Type format = Type::f32;
  double magnitude = 0;

  /// `term` must be a finite literal.
  [[nodiscard]] static Literal of(const term::Store& store, term::TermId term) {
    return {store.format(term), std::fabs(*store.literal_value(term))};
  }

  /// A unit in the last place.
  [[nodiscard]] double ulp() const;
  /// It uses at most half of its format's bits, or is an integer that a wide format holds with bits to spare.
  [[nodiscard]] bool is_exact() const;
  [[nodiscard]] bool is_narrow() const;
  /// How much of a difference its rounding explains. Never so much that it could pass for an exact literal.
  [[nodiscard]] double radius() const;

  auto operator<=>(const Literal&) const = default;
};

/// How far from a finite literal any reading of it may be.
[[nodiscard]] double reach_of_readings(const term::Store& store, term::TermId literal);

/// The nearest number that uses at most half of the format's bits.
[[nodiscard]] Number nearest_short(Type format, Number value);

/// At or below this, a literal under an exponential may stand for minus infinity.
inline constexpr double kMaskLimit = -1e4;

}  // namespace kerneq::literals
