// The numbers that a literal may be the rounding of: a simple fraction, or its root, times powers of other constants.
//
// Most floats are near some such number, so a proposal is only a guess, until it makes the two programs agree.
#pragma once

#include <span>
#include <vector>

#include "decide/literals/literal.h"

namespace kerneq::literals {

/// A positive constant of either program, or ln 2.
struct Constant {
  term::TermId term;
  Number value = 0;
  /// The literals in it that are not exact.
  std::vector<Literal> inexact;
};

struct Proposal {
  term::TermId number;
  std::vector<Literal> uses;
};

/// For a wide literal, within two units in its last place, the simplest first. No proposal is an exact number.
/// `ln2` may be null.
[[nodiscard]] std::vector<Proposal> propose(term::Store& store, Literal literal, std::span<const Constant> constants,
                                            const Constant* ln2);

/// For a 16-bit literal: those of the other program's constants and their inverses that round to it.
[[nodiscard]] std::vector<Proposal> propose_narrow(term::Store& store, Literal literal,
                                                   std::span<const Constant> others);

}  // namespace kerneq::literals
