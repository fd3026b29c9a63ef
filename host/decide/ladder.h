// The order in which rungs and searches are tried on one pair, and how much each may spend. None looks at a clock.
//
// A mistake here costs time or a verdict, and never makes one wrong: proofs come from `Agrees::by`, and witnesses from
// `Separation::confirm`. Once there is a witness no rung is tried, but for one whose bound covers its difference.
#pragma once

#include <string>
#include <variant>

#include "decide/literals/readings.h"
#include "decide/rungs.h"
#include "decide/workbench.h"

namespace kerneq::decide {

struct Unsettled {
  std::string reason;
};
/// `Readings` are more of them, under which the pair agrees. Every other class must then be decided under those too.
using Outcome = std::variant<Agrees, witness::Separation, literals::Readings, Unsettled>;

/// The prover's steps for a whole check, where an identity test would do.
inline constexpr std::uint64_t kOptionalSteps = 5'000'000;

/// The nodes and products from which an exact search takes longer than the rest of a check.
inline constexpr std::uint64_t kLargeWeight = 1U << 14U;

/// Of both sides: see `literals::Survey`.
[[nodiscard]] std::size_t guarded_exponentials(const Workbench& bench, reduce::CellPair pair);

class Ladder {
 public:
  /// `optional_steps` is this ladder's part of `kOptionalSteps`. `open` says that an earlier one left a class
  /// unsettled.
  Ladder(Workbench& bench, std::uint64_t optional_steps, bool open = false)
      : bench_(bench), optional_steps_(optional_steps), unsettled_(open ? 1 : 0) {}

  /// For a goal whose fingerprints agree: a proof, or else reliance on that test. None if neither will do.
  [[nodiscard]] std::optional<Agrees> confirm(const Tested& tested);

  /// For a pair whose fingerprints do not agree. `goal` is the pair as it is read.
  [[nodiscard]] Outcome settle(reduce::CellPair pair, const Goal& goal, const literals::Readings& readings);

  [[nodiscard]] std::optional<Agrees> prove_quickly(const Goal& goal) { return take(Step::quick_proof, goal); }
  /// More readings, under which the pair agrees. `apart` is null, or an input at which it differs without them.
  [[nodiscard]] std::optional<literals::Readings> reread(reduce::CellPair pair, const literals::Readings& readings,
                                                         const Inputs* apart = nullptr);
  /// The same, if one of the likeliest choices makes its fingerprints agree.
  [[nodiscard]] std::optional<literals::Readings> reread_quickly(reduce::CellPair pair,
                                                                 const literals::Readings& readings);

  [[nodiscard]] bool is_large(reduce::CellPair pair) const;
  /// A witness that no reading explains, if dense points lead to one.
  [[nodiscard]] std::optional<witness::Separation> refute_quickly(reduce::CellPair pair,
                                                                  const literals::Readings& readings);

 private:
  /// A rung, with what it may spend.
  enum class Step : std::uint8_t { quick_proof, long_proof, cases, quick_solver, solver, each_value, negligible };

  std::optional<Agrees> take(Step step, const Goal& goal, smt::Outcome* answer = nullptr);
  /// What settles a hard class goes first for the next, since neighbours are alike.
  std::optional<Agrees> take_and_favour(Step step, const Goal& goal, smt::Outcome* answer = nullptr);
  std::optional<Agrees> before_a_search(const Goal& goal, const Goal& normal);
  Outcome weigh(const witness::Separation& found, reduce::CellPair pair, const Goal& goal,
                const witness::Demand& demand, const literals::Readings& readings);
  Outcome climb_on(reduce::CellPair pair, const Goal& goal, const witness::Demand& demand,
                   const literals::Readings& readings);
  std::vector<Agrees> settle_all(std::span<const Goal> goals);
  std::optional<literals::Readings> reread_nearly(reduce::CellPair pair, const literals::Readings& readings);
  bool agrees_unmasked(const Goal& goal);

  Workbench& bench_;
  std::uint64_t optional_steps_;
  unsigned optional_queries_ = 64;
  std::optional<Step> favourite_;
  unsigned unsettled_;
};

}  // namespace kerneq::decide
