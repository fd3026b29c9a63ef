// Finds the divisions, roots and logarithms that may leave their domains.
//
// An obligation is discharged by its operand's range, or by a twin whose range does that: E[x^2] - E[x]^2 + eps is
// positive because the other side's sum of squares is. A twin that may fail as well discharges nothing, since the two
// sides may make different things of the failure.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <vector>

#include "decide/workbench.h"

namespace kerneq::decide {

class Obligations {
 public:
  explicit Obligations(Workbench& bench) : bench_(bench) {}

  /// Those of a pair that are not discharged, each after the ones under it.
  [[nodiscard]] std::vector<prove::Obligation> open_in(reduce::CellPair pair);
  /// Whether the term's own operation has an open obligation.
  [[nodiscard]] bool is_open(term::TermId term);
  /// Whether none is open in the term's cone.
  [[nodiscard]] bool is_total(term::TermId term);
  /// The caller has shown that it is met wherever its operand is defined.
  void discharge(const prove::Obligation& obligation);

  /// `Prover::signs`, while the steps for a batch last.
  [[nodiscard]] std::vector<std::optional<prove::Sign>> signs(std::span<const term::TermId> reals, bool thorough);

 private:
  /// The obligations of the pair that ranges show to be met at every input.
  [[nodiscard]] std::vector<prove::Obligation> facts_in(reduce::CellPair pair);
  void discharge_by_signs(std::span<const prove::Obligation> facts, std::vector<prove::Obligation>& open,
                          bool thorough);
  void discharge_by_twins(std::span<const prove::Obligation> facts, std::vector<prove::Obligation>& open);

  Workbench& bench_;
  absl::flat_hash_set<term::TermId> discharged_;  ///< operations
  absl::flat_hash_set<term::TermId> tried_;
  absl::flat_hash_map<term::TermId, bool> total_;  ///< of terms that ranges doubt
  std::uint64_t steps_ = 0;
};

}  // namespace kerneq::decide
