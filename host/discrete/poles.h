// Finds the divisions by a zero that may be -0, whose sign is then that of an infinity.
#pragma once

#include <optional>
#include <vector>

#include "decide/prove/ranges.h"

namespace kerneq::discrete {

/// The divisor of a quotient, or the base of a power that may be negative and odd.
[[nodiscard]] std::optional<term::TermId> divisor_of(const term::Store& store, term::TermId term);

/// A range holds only where all is defined, and 1 / (1 / x) is 0 elsewhere.
[[nodiscard]] inline bool may_vanish(prove::Ranges& ranges, term::TermId real) {
  return !ranges.range(real).nonzero() || ranges.doubtful(real);
}

/// Whether the real is a product, a quotient or a negation. The prover divides by its factors one at a time, so that
/// its zero is not always +0.
[[nodiscard]] bool has_factors(const term::Store& store, term::TermId real);

enum class Sign : std::uint8_t {
  any,
  never_minus_zero,
  clear,  ///< nor negative
};

/// What the form of a real shows of its sign. Underflow does not count.
class Signs {
 public:
  explicit Signs(const term::Store& store) : store_(store) {}

  [[nodiscard]] Sign of(term::TermId real);

 private:
  /// None if its operands have yet to be looked at.
  [[nodiscard]] std::optional<Sign> known(term::TermId term) const;
  [[nodiscard]] Sign seen(term::TermId term) const { return known(term).value_or(Sign::any); }
  [[nodiscard]] Sign of_product(term::TermId x, term::TermId y) const;
  [[nodiscard]] Sign of_runs(term::TermId sum) const;
  [[nodiscard]] Sign from_operands(term::TermId real) const;

  const term::Store& store_;
  std::vector<std::optional<Sign>> signs_;
};

}  // namespace kerneq::discrete
