// Answers for the divisions, roots and logarithms that fingerprints and proofs take to be defined.
//
// An obligation is discharged by sign, or by a match with one whose failure leaves the reference not finite. A match
// with any other would not do: `max` and comparisons turn NaN back into a number, each in its own way. So the
// reference's own obligations count too. What is left is probed, and listed as an assumption.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <utility>
#include <variant>
#include <vector>

#include "decide/literals/readings.h"
#include "decide/workbench.h"

namespace kerneq::decide {

class Definedness {
 public:
  explicit Definedness(Workbench& bench) : bench_(bench) {}

  /// The obligations of a pair that neither sign nor a match discharges.
  [[nodiscard]] std::vector<prove::Obligation> left_over(reduce::CellPair pair);

  /// For a pair that agrees, `as_read`, where it is defined: an input at which it differs, if one is found.
  [[nodiscard]] std::optional<witness::Separation> check(reduce::CellPair pair, reduce::CellPair as_read,
                                                         const literals::Readings& readings);

 private:
  struct Harmless {};
  struct NothingFound {};
  using Finding = std::variant<Harmless, NothingFound, witness::Separation>;

  Finding probe(reduce::CellPair pair, const witness::Demand& demand, const prove::Obligation& obligation);

  void drop_by_signs(const std::vector<prove::Obligation>& facts, std::vector<prove::Obligation>& open,
                     std::uint64_t steps);
  /// Drops those whose operands are the same function as a fact's. Without `tests`, only if that is known already.
  void drop_twins(const std::vector<prove::Obligation>& facts, std::vector<prove::Obligation>& open, bool tests);
  [[nodiscard]] bool are_twins(reduce::CellPair operands);

  struct Probed {
    unsigned classes = 0;
    bool discharged = false;
  };

  Workbench& bench_;
  absl::flat_hash_map<term::TermId, Probed> probed_;
  absl::flat_hash_map<std::pair<term::TermId, term::TermId>, bool> twins_;
  std::size_t probes_ = 0;
  std::uint64_t steps_ = 0;
};

}  // namespace kerneq::decide
