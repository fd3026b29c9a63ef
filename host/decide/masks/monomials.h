// Writes a term as a sum of monomials, each present under some masks, times a power of the maxima that it is shifted
// by.
//
// The maxima are taken for unknowns, so an online softmax comes out as the plain one because its shifts cancel, however
// it guards them. Guards are BDDs, so equal sums get the same conditions.
#pragma once

#include <map>
#include <vector>

#include "decide/masks/exponents.h"

namespace kerneq::masks {

class Monomials {
 public:
  /// Terms are kept the same only where `care` holds, and must be finite there.
  Monomials(term::Store& store, Facts& facts, Path care)
      : store_(store), facts_(facts), paths_(facts.paths), exponents_(store, facts), care_(care) {}

  /// Throws `TooTangled`.
  [[nodiscard]] term::TermId expand(term::TermId term) { return term_of(unshifted(of(term)), care_); }

 private:
  struct Monomial {
    Exponent exponent;
    std::vector<term::TermId> factors;  ///< sorted
    int copy = 0;                       ///< copy n is present where the monomial occurs more than n times

    auto operator<=>(const Monomial&) const = default;
  };
  using Sum = std::map<Monomial, Path>;

  /// `power(shift) * sum`. The shift is given wherever some monomial is present.
  struct Form {
    Pieces shift;
    Sum sum;
  };

  const Form& of(term::TermId term);
  Form work_out(term::TermId term);
  Form of_power(term::TermId power);
  Form of_logarithm(term::Op op, const Form& x);
  Form reciprocal(const Form& x);
  Form only(const Form& x, Path where);
  Form product(const Form& x, const Form& y);
  void add(Form& total, const Form& x);
  void add(Sum& sum, Monomial monomial, Path where);
  Sum product(const Sum& x, const Sum& y);
  Sum unshifted(const Form& x);
  Form plain(Sum sum);
  Path support(const Pieces& shift);
  template <class Function>
  Sum apply(const Sum& sum, Function function);
  term::TermId term_of(const Monomial& monomial);
  term::TermId term_of(const Sum& sum, Path where);

  term::Store& store_;
  Facts& facts_;
  term::Paths& paths_;
  Exponents exponents_;
  Path care_;
  std::map<term::TermId, Form> forms_;
  std::map<term::TermId, Form> reciprocals_;
};

}  // namespace kerneq::masks
