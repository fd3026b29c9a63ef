// Answers for the inputs at which a division, a root or a logarithm leaves its domain.
//
// Fingerprints, proofs and Z3 show only that a pair agrees where all of its partial operations are defined. Elsewhere
// the sides are infinite, NaN, or numbers again, and must be the same too. That is shown, in this order, because no
// obligation is open (`obligations.h`), because the sides are built alike (`congruence.h`), or case by case, for each
// operand that may be 0 or negative (`singularity.h`). Nothing is assumed: what is left gets a witness or stays open.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "decide/literals/readings.h"
#include "decide/obligations.h"
#include "decide/singularity.h"

namespace kerneq::decide {

/// The pair to decide: under `--where-defined`, its candidate is NaN wherever its reference is.
[[nodiscard]] reduce::CellPair as_asked(Workbench& bench, reduce::CellPair pair);

class Definedness {
 public:
  struct Everywhere {};
  struct Doubt {
    std::string reason;
  };
  using Finding = std::variant<Everywhere, witness::Separation, Doubt>;

  explicit Definedness(Workbench& bench);

  /// Does for many pairs at once what they share. It only saves time.
  void prepare(std::span<const reduce::CellPair> pairs);
  /// For a pair that agrees where it is defined: whether it takes next to no work to see that it does everywhere.
  [[nodiscard]] bool is_plain(reduce::CellPair pair);
  /// For a pair that agrees, `as_read`, where it is defined.
  [[nodiscard]] Finding check(reduce::CellPair pair, reduce::CellPair as_read, const literals::Readings& readings);

 private:
  /// Operands that fail on the same inputs.
  using Case = std::pair<Failure, std::vector<term::TermId>>;
  struct Harmless {};
  struct NothingFound {};

  /// Each of these is about the inputs at which `given` holds.
  [[nodiscard]] bool agrees(reduce::CellPair pair, term::TermId given, int depth);
  [[nodiscard]] bool agrees_where_defined(reduce::CellPair pair, term::TermId given);
  [[nodiscard]] bool agrees_where_undefined(reduce::CellPair pair, term::TermId given, int depth);
  [[nodiscard]] bool agrees_in(const Case& failing, reduce::CellPair pair, term::TermId given, int depth);
  [[nodiscard]] bool passes_identity_test(reduce::CellPair pair);

  [[nodiscard]] reduce::CellPair plain(reduce::CellPair pair);
  [[nodiscard]] std::optional<std::vector<Case>> cases_of(reduce::CellPair pair,
                                                          std::span<const prove::Obligation> open);
  void group(Failure failure, std::vector<term::TermId> operands, std::vector<Case>& cases);
  [[nodiscard]] std::variant<Harmless, NothingFound, witness::Separation> probe(reduce::CellPair pair,
                                                                                reduce::CellPair as_read,
                                                                                const witness::Demand& demand,
                                                                                const prove::Obligation& obligation);

  using Sides = std::pair<term::TermId, term::TermId>;

  Workbench& bench_;
  Obligations obligations_;
  prove::Substitution plain_;
  absl::flat_hash_map<Sides, bool> congruent_;
  std::map<Case, Singularity> singularities_;
  std::int64_t work_left_;
  std::size_t probes_ = 0;
  unsigned doubts_ = 0;
};

}  // namespace kerneq::decide
