#include "decide/ladder.h"

#include <algorithm>
#include <utility>

#include "decide/exact/evaluator.h"
#include "decide/literals/demand.h"
#include "decide/literals/match.h"
#include "decide/prove/negligible.h"
#include "decide/witness/sparse.h"
#include "decide/witness/visibility.h"
#include "term/round.h"

namespace kerneq::decide {
namespace {

using reduce::CellPair;

constexpr std::uint64_t kQuickSteps = 600'000;
constexpr std::uint64_t kLongSteps = 30'000'000;
constexpr std::uint64_t kStrictSteps = 120'000'000;
/// For one pair that an identity test has passed. Few proofs that need more ever end.
constexpr std::uint64_t kOptionalStepsForAPair = 1'500'000;
constexpr std::uint64_t kQuickWork = 300'000;
constexpr std::uint64_t kLongWork = 10'000'000;
constexpr smt::Limits kOptionalLimits{.steps = 200'000, .terms = 500};
/// Once so many classes are unsettled the verdict is not `equivalent`, and only a quick witness is worth looking for.
constexpr unsigned kMaxThorough = 2;

Number relative_difference_at(Workbench& bench, CellPair pair, const Inputs& inputs) {
  exact::Evaluator evaluator(bench.store, std::array{pair.reference, pair.candidate}, bench.budget);
  evaluator.assign(inputs);
  return witness::relative_difference(evaluator, pair);
}

/// Whether one side has an approximate instruction under something discrete, and the other has not just the same.
bool approximates_alone(const term::Store& store, CellPair pair) {
  if (!store.has_made(term::Op::round)) return false;
  const std::array cones{term::Cone(store, {&pair.reference, 1}), term::Cone(store, {&pair.candidate, 1})};
  for (const std::size_t side : {0U, 1U}) {
    for (term::Cone::Position i = 0; i < cones[side].size(); ++i) {
      const term::TermId term = cones[side].term(i);
      if (store.op(term) == term::Op::round && !cones[1 - side].contains(term) &&
          term::stamp_of_round(store, term).accuracy == term::Accuracy::approximate)
        return true;
    }
  }
  return false;
}

/// `literals::match`, with a test that is too dear to make more than `tries` times.
std::optional<literals::Readings> match_a_few(Workbench& bench, CellPair pair, const literals::Readings& readings,
                                              unsigned tries, const literals::Agrees& is_worth_a_try,
                                              const literals::Agrees& agrees) {
  const auto limited = [&](CellPair read) {
    if (tries == 0 || !is_worth_a_try(read)) return false;
    --tries;
    return agrees(read);
  };
  return literals::match(bench.store, pair, readings, limited, bench.budget);
}

}  // namespace

std::size_t guarded_exponentials(const Workbench& bench, CellPair pair) {
  return literals::survey(bench.store, pair.reference, bench.budget).guarded_exponentials +
         literals::survey(bench.store, pair.candidate, bench.budget).guarded_exponentials;
}

std::optional<Agrees> Ladder::take(Step step, const Goal& goal, smt::Outcome* answer) {
  const bool strict = bench_.options.strict;
  const auto by = [&](Rung rung, const Means& means) { return Agrees::by(rung, bench_, goal, means); };
  switch (step) {
    case Step::quick_proof: return by(Rung::normal_forms, {.steps = kQuickSteps});
    case Step::long_proof: return by(Rung::normal_forms, {.steps = strict ? kStrictSteps : kLongSteps});
    case Step::cases: return by(Rung::cases, {.steps = kQuickSteps});
    case Step::negligible: return by(Rung::negligible, {.steps = kQuickSteps});
    case Step::each_value: return by(Rung::each_value, {.settle = std::bind_front(&Ladder::settle_all, this)});
    case Step::quick_solver: return by(Rung::solver, {.limits = kOptionalLimits});
    case Step::solver: {
      // Once a class is unsettled only a witness can change the verdict, and Z3 finds most of those soon or never.
      const smt::Limits thorough{.steps = strict ? 60'000'000U : 15'000'000U};
      const bool is_hopeless = unsettled_ != 0 || (!strict && approximates_alone(bench_.store, goal.pair()));
      return by(Rung::solver_with_cuts, {.limits = is_hopeless ? smt::Limits{} : thorough, .answer = answer});
    }
  }
  return std::nullopt;
}

std::optional<Agrees> Ladder::take_and_favour(Step step, const Goal& goal, smt::Outcome* answer) {
  std::optional<Agrees> proof = take(step, goal, answer);
  if (proof) favourite_ = step == Step::quick_solver ? Step::solver : step;
  return proof;
}

std::optional<Agrees> Ladder::confirm(const Tested& tested) {
  const Goal& goal = tested.goal();
  if (auto proof = Agrees::by(Rung::same_term, bench_, goal)) return proof;
  if (bench_.options.strict) {
    auto proof = take(Step::long_proof, goal);
    return proof ? proof : take(Step::solver, goal);
  }
  // After one identity test, no proof can improve the evidence.
  if (bench_.tally.evidence == Evidence::proof && optional_steps_ != 0) {
    const std::uint64_t before = bench_.prover.spent();
    auto proof =
        Agrees::by(Rung::normal_forms, bench_, goal, {.steps = std::min(optional_steps_, kOptionalStepsForAPair)});
    optional_steps_ -= std::min(optional_steps_, bench_.prover.spent() - before);
    if (!proof && optional_queries_-- != 0) proof = take(Step::quick_solver, goal);
    if (proof) return proof;
    optional_steps_ = 0;
  }
  return Agrees::by(Rung::identity_test, bench_, goal, {.tested = &tested});
}

std::vector<Agrees> Ladder::settle_all(std::span<const Goal> goals) {
  const std::vector<Tested> tested = Tested::of(bench_, goals, goals.size());
  std::vector<std::optional<Agrees>> found(goals.size());
  // Those that disagree go first, since they are the ones that fail.
  for (const bool agreeing : {false, true}) {
    for (std::size_t i = 0; i < goals.size(); ++i) {
      if (tested[i].agrees() != agreeing) continue;
      found[i] = agreeing ? confirm(tested[i]) : prove_quickly(goals[i]);
      if (!found[i]) return {};
    }
  }
  std::vector<Agrees> proofs;
  for (const std::optional<Agrees>& proof : found) {
    if (proof) proofs.push_back(*proof);
  }
  return proofs;
}

bool Ladder::agrees_unmasked(const Goal& goal) {
  return std::ranges::any_of(std::array{Rewrite::masked_maxima, Rewrite::masked_monomials}, [&](Rewrite method) {
    Goal unmasked = goal;
    rewrite(bench_, {&unmasked, 1}, {method});
    return unmasked.went_through(method) && Tested::of(bench_, unmasked).agrees();
  });
}

std::optional<literals::Readings> Ladder::reread(CellPair pair, const literals::Readings& readings,
                                                 const Inputs* apart) {
  constexpr std::size_t kSmallStore = 2'000;
  // One evaluation rules out most readings, for a fraction of what a failed proof costs.
  const auto may_agree = [&](CellPair read) {
    return apart == nullptr || !witness::separates(bench_.store, read, *apart, bench_.budget);
  };
  const auto agrees = [&](CellPair read) {
    return may_agree(read) && (Tested::of(bench_, Goal(read)).agrees() || prove_quickly(Goal(read)));
  };
  if (auto found = literals::match(bench_.store, pair, readings, agrees, bench_.budget)) return found;
  // A finite mask that data chooses may cover the first tiles of an online softmax.
  if (literals::survey(bench_.store, pair.reference, bench_.budget).very_negative ||
      literals::survey(bench_.store, pair.candidate, bench_.budget).very_negative) {
    const std::size_t written = guarded_exponentials(bench_, pair);
    const auto is_steered = [&](CellPair read) {
      return guarded_exponentials(bench_, read) > written && may_agree(read);
    };
    const auto unmasked = [&](CellPair read) { return agrees_unmasked(Goal(read)); };
    if (auto found = match_a_few(bench_, pair, readings, 4, is_steered, unmasked)) return found;
  }
  // A rounded constant may come with a piecewise rewrite, as in a hard sigmoid or a stable softplus, or with a
  // correction at one position, as in the gradient of a cross-entropy.
  for (const Step step : {Step::cases, Step::each_value}) {
    const auto proves = [&](CellPair read) { return take(step, normalised(bench_, Goal(read))).has_value(); };
    if (auto found = match_a_few(bench_, pair, readings, 3, may_agree, proves)) return found;
  }
  if (bench_.store.weight() > kSmallStore) return std::nullopt;
  const auto solves = [&](CellPair read) { return take(Step::quick_solver, Goal(read)).has_value(); };
  return match_a_few(bench_, pair, readings, 6, may_agree, solves);
}

std::optional<literals::Readings> Ladder::reread_quickly(CellPair pair, const literals::Readings& readings) {
  const auto agrees = [&](CellPair read) { return Tested::of(bench_, Goal(read)).agrees(); };
  return literals::match_likeliest(bench_.store, pair, readings, agrees, bench_.budget);
}

bool Ladder::is_large(CellPair pair) const {
  if (bench_.options.eager) return true;
  return bench_.store.weight() > kLargeWeight &&
         term::RolledCone(bench_.store, witness::sides_of({&pair, 1})).weight() > kLargeWeight;
}

std::optional<witness::Separation> Ladder::refute_quickly(CellPair pair, const literals::Readings& readings) {
  // The slack covers every number that a literal is read as.
  const bool needs_readings = readings.has_folds() || readings.has_masks();
  const witness::Demand demand =
      literals::demand_for(bench_.store, pair, needs_readings ? readings : literals::Readings{}, bench_.budget);
  return witness::separate_sparsely(bench_.store, pair, demand, bench_.slack(), bench_.options.seed, bench_.budget);
}

std::optional<literals::Readings> Ladder::reread_nearly(CellPair pair, const literals::Readings& readings) {
  const auto is_near = [&](CellPair read) {
    return take(Step::negligible, normalised(bench_, Goal(read))).has_value();
  };
  return match_a_few(
      bench_, pair, readings, 3, [](CellPair /*read*/) { return true; }, is_near);
}

std::optional<Agrees> Ladder::before_a_search(const Goal& goal, const Goal& normal) {
  if (unsettled_ < kMaxThorough) {
    if (auto proof = take(favourite_ == Step::long_proof ? Step::long_proof : Step::quick_proof, goal)) return proof;
    if (auto proof = normal.has(goal.pair()) ? std::nullopt : prove_quickly(normal)) return proof;
    // Algebra knows little of roundings, or of an integer that comes from comparing irrational constants.
    const bool is_discrete = bench_.store.has_made(term::Op::round) || goal.pair().reference.sort() == term::Sort::word;
    if (auto proof = is_discrete && !favourite_ ? Agrees::by(Rung::each_input, bench_, goal) : std::nullopt)
      return proof;
  }
  const std::optional<Step> favourite = std::exchange(favourite_, std::nullopt);
  return favourite && favourite != Step::long_proof ? take_and_favour(*favourite, normal) : std::nullopt;
}

Outcome Ladder::settle(CellPair pair, const Goal& goal, const literals::Readings& readings) {
  // Proofs and searches that fail cost most here, and a large pair seldom needs more than a reading.
  if (unsettled_ == 0 && !favourite_ && is_large(pair)) {
    if (auto more = reread_quickly(pair, readings)) return *more;
  }
  const Goal normal = normalised(bench_, goal);
  if (auto proof = before_a_search(goal, normal)) return *proof;
  const witness::Demand demand = literals::demand_for(bench_.store, pair, readings, bench_.budget);
  if (auto found = witness::separate(bench_.store, pair, demand, bench_.search(kQuickWork), bench_.budget))
    return weigh(*found, pair, normal, demand, readings);
  if (unsettled_ >= kMaxThorough) return Unsettled{"earlier cells are unsettled"};
  Outcome outcome = climb_on(pair, normal, demand, readings);
  if (std::holds_alternative<Unsettled>(outcome)) ++unsettled_;
  return outcome;
}

Outcome Ladder::weigh(const witness::Separation& found, CellPair pair, const Goal& goal, const witness::Demand& demand,
                      const literals::Readings& readings) {
  // A witness's margin is narrower than a reading's reach near an exact number. It counts only if it holds under the
  // readings too, and those that `reread` gives are ones under which it does not.
  if (auto more = demand.loose.empty() ? std::nullopt : reread(pair, readings, &found.inputs())) return *more;
  const Number difference = relative_difference_at(bench_, goal.pair(), found.inputs());
  if (difference < prove::kHalfUlp) {
    const std::optional<Agrees> proof = take_and_favour(Step::negligible, goal);
    if (proof && difference <= proof->grounds().difference_bound) return *proof;
    if (auto more = proof ? std::nullopt : reread_nearly(pair, readings)) return *more;
  }
  return found;
}

Outcome Ladder::climb_on(CellPair pair, const Goal& goal, const witness::Demand& demand,
                         const literals::Readings& readings) {
  for (const Step step : {Step::cases, Step::quick_solver, Step::each_value}) {
    if (auto proof = take_and_favour(step, goal)) return *proof;
  }
  // Readings that another class needs may part what is equal as it is written.
  if (auto proof = readings.size() == 0 ? std::nullopt : prove_quickly(Goal(pair))) return *proof;
  if (auto more = reread(pair, readings)) return *more;
  if (auto proof = take_and_favour(Step::negligible, goal)) return *proof;
  if (auto more = reread_nearly(pair, readings)) return *more;

  const witness::Effort effort = bench_.search(kLongWork);
  smt::Outcome answer;
  if (auto proof = take_and_favour(Step::solver, goal, &answer)) return *proof;
  if (const auto* possible = std::get_if<smt::Possible>(&answer)) {
    auto found =
        witness::separate_near(bench_.store, pair, demand, possible->model, bench_.solver, effort, bench_.budget);
    if (found) return *found;
  }
  if (auto proof = take_and_favour(Step::long_proof, goal)) return *proof;
  if (auto found = witness::separate(bench_.store, pair, demand, effort, bench_.budget)) return *found;

  if (!demand.loose.empty() &&
      witness::separate(bench_.store, pair, {}, bench_.search(kQuickWork, false), bench_.budget)) {
    return Unsettled{
        "the two sides differ only by as much as the rounding of their constants explains; "
        "one may approximate a library function that was not recognised"};
  }
  if (approximates_alone(bench_.store, pair)) {
    return Unsettled{
        "an integer depends on the last bits of an approximate instruction, such as Triton's `/`, which PTX leaves "
        "open; --reals-only asks whether the sides agree apart from rounding"};
  }
  std::string reason = "no proof was found that the two sides agree, and no input on which they differ";
  if (const auto* gave_up = std::get_if<smt::GaveUp>(&answer)) reason += " (Z3: " + gave_up->reason + ")";
  return Unsettled{reason};
}

}  // namespace kerneq::decide
