// The table of the ways to show that the sides of a goal agree, wherever their partial operations are defined.
//
// This is all that a proof rests on, besides the rewrites. Which rung is tried when, and how hard, is the ladder's
// business, and cannot make a verdict wrong: only `Agrees::by` makes an `Agrees`.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "decide/identity_test.h"
#include "decide/smt/solver.h"

namespace kerneq::decide {

enum class Rung : std::uint8_t {
  same_term,
  identity_test,
  normal_forms,
  cases,
  solver,
  solver_with_cuts,
  each_value,
  each_input,
  negligible,
};

class Agrees;

/// What a rung may spend and use.
struct Means {
  std::uint64_t steps = 0;  ///< of the prover
  smt::Limits limits;
  /// Null, or where to leave Z3's answer, whose model may lead to a witness.
  smt::Outcome* answer = nullptr;
  /// For `identity_test`.
  const Tested* tested = nullptr;
  /// For `each_value`: gives a proof of each goal in turn, or stops short.
  std::function<std::vector<Agrees>(std::span<const Goal>)> settle;
};

class Agrees {
 public:
  /// What a rung has to say beyond yes.
  struct Grounds {
    bool is_tested = false;                  ///< whether it rests on an identity test
    std::optional<double> log2_error_bound;  ///< of that test
    double difference_bound = 0;             ///< relative to the reference
  };

  [[nodiscard]] static std::optional<Agrees> by(Rung rung, Workbench& bench, const Goal& goal, const Means& means = {});

  /// The pair before any rewrite.
  [[nodiscard]] reduce::CellPair pair() const { return pair_; }
  [[nodiscard]] const Grounds& grounds() const { return grounds_; }
  /// The rewrites and the rung, as in "readings, guards, then normal forms".
  [[nodiscard]] std::string steps() const;

 private:
  Agrees(const Goal& goal, Rung rung, const Grounds& grounds)
      : pair_(goal.origin()), rewrites_(goal.rewrites()), rung_(rung), grounds_(grounds) {}

  reduce::CellPair pair_;
  Rewrites rewrites_;
  Rung rung_;
  Grounds grounds_;
};

}  // namespace kerneq::decide
