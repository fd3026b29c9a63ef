// What terms become where the operand of a partial operation is 0, or is negative.
//
// The supposition is followed down as far as it is certain: where a sum of squares is 0, so is each element. The terms
// are then made again, and the store's rules for infinities and NaN do the rest. Everything under the operand must be
// defined there, or its ranges would not hold.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <span>
#include <vector>

#include "decide/obligations.h"

namespace kerneq::decide {

enum class Failure : std::uint8_t { zero, negative };

/// Reals of which one is 0 wherever `real` is. None of them is a product, so a zero's sign stays outside it.
[[nodiscard]] std::vector<term::TermId> factors_that_may_vanish(Workbench& bench, term::TermId real);

class Singularity {
 public:
  /// Supposes the failure of all the operands at once.
  Singularity(Workbench& bench, Obligations& obligations, std::span<const term::TermId> operands, Failure failure);

  /// Whether the supposition is seen to contradict itself.
  [[nodiscard]] bool is_impossible() const { return impossible_; }
  /// A term that has the same value wherever the supposition holds.
  [[nodiscard]] term::TermId there(term::TermId root);
  /// The terms made so far.
  [[nodiscard]] std::size_t work() const { return images_.size(); }

 private:
  /// The value that a term is supposed to have: 0, true, false, or `kMinusInfinity` for any negative number.
  struct Claim {
    term::TermId term;
    term::TermId value;
  };

  void follow(Claim claim, std::vector<Claim>& pending);
  void follow_zero(term::TermId real, std::vector<Claim>& pending);
  void follow_negative(term::TermId real, std::vector<Claim>& pending);
  [[nodiscard]] bool contradicts(Claim claim);

  [[nodiscard]] term::TermId image(term::TermId term) const;
  [[nodiscard]] term::TermId remade(term::TermId term);
  [[nodiscard]] std::optional<term::TermId> on_negative(term::TermId term);
  [[nodiscard]] term::TermId quotient(term::TermId dividend, term::TermId divisor, int depth = 8);
  [[nodiscard]] term::TermId by_ranges(term::TermId term);
  [[nodiscard]] term::TermId settled(term::TermId condition);
  [[nodiscard]] std::optional<prove::Interval> finite_range(term::TermId real);

  Workbench& bench_;
  term::Store& store_;
  Obligations& obligations_;
  absl::flat_hash_map<term::TermId, term::TermId> images_;
  absl::flat_hash_map<term::TermId, term::TermId> settled_;
  absl::flat_hash_set<term::TermId> negative_;
  bool impossible_ = false;
};

}  // namespace kerneq::decide
