// The constants of one program's term.
#pragma once

#include <set>
#include <vector>

#include "base/budget.h"
#include "decide/literals/literal.h"

namespace kerneq::literals {

struct Survey {
  /// Finite, and neither 0 nor 1.
  std::vector<term::TermId> literals;
  /// The largest terms without a variable, other than literals: sqrt(2), or 1 / n.
  std::vector<term::TermId> closed;
  /// The positive literals that are raised to a power.
  std::set<term::TermId> bases;
  /// Whether it has an exponential or a logarithm to base 2.
  bool base_two = false;
  /// Whether it has an inverse trigonometric function, beside which a literal may be a multiple of pi.
  bool angles = false;
  /// Whether it has a literal that may be a mask, and whether it has an operation that may jump.
  bool very_negative = false;
  bool jumps = false;
  /// The selects between an exponential and 0, which is what a mask from data leaves.
  std::size_t guarded_exponentials = 0;
};

[[nodiscard]] bool has_variable_operand(const term::Store& store, term::TermId term);

[[nodiscard]] Survey survey(const term::Store& store, term::TermId root, const Budget& budget);

/// The literals of `side` that are not exact, once each, and not those that `other` has too.
[[nodiscard]] std::vector<Literal> inexact_literals(const term::Store& store, const Survey& side,
                                                    const Survey& other = {});

}  // namespace kerneq::literals
