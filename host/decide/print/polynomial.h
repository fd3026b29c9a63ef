// Sparse polynomials over the parts of a term that are not polynomial, and their factors.
#pragma once

#include <compare>
#include <map>
#include <optional>
#include <vector>

#include "base/budget.h"
#include "decide/exact/rational.h"
#include "term/store.h"

namespace kerneq::print {

/// A term, or one over it.
struct Atom {
  bool inverted = false;
  term::TermId term;

  auto operator<=>(const Atom&) const = default;
};

/// Sorted, with an atom repeated for its powers.
using Monomial = std::vector<Atom>;
/// No coefficient is 0.
using Polynomial = std::map<Monomial, exact::Rational>;

/// `minuend` less `subtrahend`, multiplied out. None if that is too much work.
[[nodiscard]] std::optional<Polynomial> expand_difference(const term::Store& store, term::TermId minuend,
                                                          term::TermId subtrahend, const Budget& budget);

struct Factors {
  exact::Rational constant;
  /// Monic polynomials and their exponents.
  std::vector<std::pair<Polynomial, long>> powers;
};

/// None if the polynomial is too large: FLINT cannot be interrupted.
[[nodiscard]] std::optional<Factors> factor(const Polynomial& polynomial);

}  // namespace kerneq::print
