// Makes the terms for what the machine holds. A rounding is left out, or given a simpler form, only where ranges prove
// that this changes nothing.
#pragma once

#include "decide/prove/ranges.h"
#include "discrete/poles.h"
#include "term/stamp.h"

namespace kerneq::discrete {

class Roundings {
 public:
  Roundings(term::Store& store, const Budget& budget) : store_(store), budget_(budget), ranges_(store, budget) {}

  /// The result of an operation with that stamp, if its format had no greatest exponent.
  [[nodiscard]] term::TermId rounded(term::TermId real, term::Stamp stamp);
  /// What such a result becomes where it is beyond its format.
  [[nodiscard]] term::TermId overflowed(term::TermId real, term::Stamp stamp);
  /// The encoding of a float, whose sign bit is given.
  [[nodiscard]] term::TermId bits(term::TermId real, term::TermId is_signed, Type format);
  /// The select, without a test for -0 that cannot change its value.
  [[nodiscard]] term::TermId without_minus_zero(term::TermId choice);
  [[nodiscard]] bool may_be_zero(term::TermId real) { return may_vanish(ranges_, store_.split(real).finite); }

 private:
  [[nodiscard]] bool is_held(term::TermId real, Type format, int& effort);
  /// A sum of x and a magic constant that stays where floats are `grid` apart. The constant is an even multiple of
  /// that.
  struct MagicSum {
    term::TermId x;
    double constant = 0;
    double grid = 1;
  };
  [[nodiscard]] std::optional<MagicSum> magic_sum(term::TermId real, Type format);

  term::Store& store_;
  const Budget& budget_;
  prove::Ranges ranges_;
};

}  // namespace kerneq::discrete
