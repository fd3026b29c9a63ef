// The argument of an exponential, as one linear form for each set of masks.
#pragma once

#include <map>
#include <tuple>

#include "decide/masks/facts.h"

namespace kerneq::masks {

/// A product of powers `base(atom * scale)`, with the number of times that each occurs. The base is exp or exp2.
using Exponent = std::map<std::tuple<term::Op, term::TermId, term::TermId>, int>;

/// An exponent for each of some paths that exclude each other.
using Pieces = std::map<Exponent, Path>;

class Exponents {
 public:
  Exponents(term::Store& store, Facts& facts) : store_(store), facts_(facts) {}

  /// Of an exponential; the pieces cover everything.
  [[nodiscard]] const Pieces& of(term::TermId power) { return of(store_.op(power), store_.operands(power)[0]); }
  [[nodiscard]] term::TermId power(const Exponent& exponent);

  void add(Pieces& pieces, const Exponent& exponent, Path where);
  /// `x + sign * y`, where both are given.
  [[nodiscard]] Pieces combine(const Pieces& x, const Pieces& y, int sign = 1);
  /// The powers of maxima, and the others.
  [[nodiscard]] std::pair<Exponent, Exponent> split(const Exponent& exponent) const;

 private:
  const Pieces& of(term::Op base, term::TermId term, term::TermId scale = term::kOne);
  Pieces work_out(term::Op base, term::TermId term, term::TermId scale);
  /// Nothing unless one of the factors is a constant.
  std::optional<Pieces> of_product(term::Op base, term::TermId left, term::TermId right, term::TermId scale);

  term::Store& store_;
  Facts& facts_;
  std::map<Exponent::key_type, Pieces> known_;
};

[[nodiscard]] Exponent combined(Exponent x, const Exponent& y, int sign = 1);

}  // namespace kerneq::masks
