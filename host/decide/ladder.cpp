#include "decide/ladder.h"

#include "decide/exact/evaluator.h"
#include "decide/literals/demand.h"
#include "decide/literals/match.h"
#include "decide/piecewise.h"
#include "decide/prove/branches.h"
#include "decide/prove/values.h"

namespace kerneq::decide {
namespace {

constexpr std::uint64_t kQuickSteps = 600'000;
constexpr std::uint64_t kLongSteps = 30'000'000;
constexpr std::uint64_t kStrictSteps = 120'000'000;
constexpr std::uint64_t kQuickWork = 300'000;
constexpr std::uint64_t kLongWork = 10'000'000;
constexpr smt::Limits kOptionalLimits{.steps = 200'000, .terms = 500};
/// Once so many classes are unsettled the verdict is not `equivalent`, and only a quick witness is worth looking for.
constexpr unsigned kMaxThorough = 2;

bool is_impossible(const smt::Outcome& outcome) { return std::holds_alternative<smt::Impossible>(outcome); }

/// Whether both sides are one integer that depends on no input, as when it comes from comparing irrational constants.
bool is_one_constant(const term::Store& store, reduce::CellPair pair, const Budget& budget) {
  if (pair.reference.sort() == term::Sort::real) return false;
  exact::Evaluator evaluator(store, std::array{pair.reference, pair.candidate}, budget);
  if (!evaluator.variables().empty()) return false;
  const exact::Value reference = evaluator.value(pair.reference);
  return reference.identical(evaluator.value(pair.candidate));
}

}  // namespace

smt::Limits Ladder::solver_limits() const {
  // Once a class is unsettled only a witness can change the verdict, and Z3 finds most of those soon or never.
  if (unsettled_ != 0) return {};
  return {.steps = bench_.options.strict ? 60'000'000U : 15'000'000U};
}

bool Ladder::proves_quickly(reduce::CellPair pair) {
  return bench_.prover.equal(pair.reference, pair.candidate, kQuickSteps);
}

bool Ladder::proves_by_cases(reduce::CellPair pair) {
  return prove::equal_by_cases(bench_.store, bench_.prover, pair.reference, pair.candidate, kQuickSteps / 4,
                               bench_.budget);
}

bool Ladder::agrees_at_each_value(reduce::CellPair pair) {
  std::vector<reduce::CellPair> cases;
  for (const prove::Sides& sides : prove::at_each_value(bench_.store, {pair.reference, pair.candidate}, bench_.budget))
    cases.push_back({sides[0], sides[1]});
  if (cases.empty()) return false;
  const Agreements agreements = bench_.fingerprint(cases, cases.size());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    if (agreements.of_pairs[i] != Agreement::agree && !proves_quickly(cases[i])) return false;
  }
  for (std::size_t i = 0; i < cases.size(); ++i) {
    // The bound of this test does not count those of the other classes.
    if (agreements.of_pairs[i] == Agreement::agree && !confirm(agreements.tested[i], std::nullopt)) return false;
  }
  return true;
}

bool Ladder::proves_at_length(reduce::CellPair pair) {
  return bench_.prover.equal(pair.reference, pair.candidate, bench_.options.strict ? kStrictSteps : kLongSteps);
}

bool Ladder::confirm(reduce::CellPair pair, std::optional<double> log2_error_bound) {
  if (pair.reference == pair.candidate) return true;
  if (bench_.options.strict) return proves_at_length(pair) || is_impossible(can_differ(bench_, pair, solver_limits()));
  // After one identity test, no proof can improve the evidence.
  if (bench_.tally.evidence == Evidence::proof && optional_steps_ != 0) {
    const std::uint64_t before = bench_.prover.spent();
    const bool proved = bench_.prover.equal(pair.reference, pair.candidate, optional_steps_);
    optional_steps_ -= std::min(optional_steps_, bench_.prover.spent() - before);
    if (proved) return true;
    if (optional_queries_-- != 0 && is_impossible(bench_.solver.can_differ(bench_.store, pair, {}, kOptionalLimits)))
      return true;
  }
  bench_.tally.rely_on_test(log2_error_bound);
  return true;
}

std::optional<literals::Readings> Ladder::reread(reduce::CellPair pair, const literals::Readings& readings,
                                                 const Inputs* apart) {
  constexpr std::size_t kSmallStore = 2'000;
  // One evaluation rules out most readings, for a fraction of what a failed proof costs.
  const auto stays_apart = [&](reduce::CellPair read) -> bool {
    return apart != nullptr && witness::separated(bench_.store, {&read, 1}, *apart, {}, bench_.budget)[0];
  };
  const auto agrees = [&](reduce::CellPair read) {
    if (stays_apart(read)) return false;
    return bench_.fingerprint({&read, 1}).of_pairs[0] == Agreement::agree || proves_quickly(read);
  };
  if (auto found = literals::match(bench_.store, pair, readings, agrees, bench_.budget)) return found;
  const auto match_a_few = [&](unsigned tries, const auto& agree) {
    unsigned made = 0;
    const auto limited = [&](reduce::CellPair read) { return !stays_apart(read) && made++ < tries && agree(read); };
    return literals::match(bench_.store, pair, readings, limited, bench_.budget);
  };
  // A rounded constant and a piecewise rewrite may come together, as in a hard sigmoid or a stable softplus.
  if (auto found = match_a_few(3, [&](reduce::CellPair read) { return proves_by_cases(bench_.normalised(read)); }))
    return found;
  // So may a rounded constant and a correction at one position, as in the gradient of a cross-entropy.
  if (auto found = match_a_few(3, [&](reduce::CellPair read) { return agrees_at_each_value(bench_.normalised(read)); }))
    return found;
  if (bench_.store.weight() > kSmallStore) return std::nullopt;
  return match_a_few(6, [&](reduce::CellPair read) {
    return is_impossible(bench_.solver.can_differ(bench_.store, read, {}, kOptionalLimits));
  });
}

Outcome Ladder::settle(reduce::CellPair pair, reduce::CellPair as_read, const literals::Readings& readings) {
  if (is_one_constant(bench_.store, as_read, bench_.budget)) return Agrees{};
  const bool thorough = unsettled_ < kMaxThorough;
  if (thorough && (favourite_ == Rung::long_proof ? proves_at_length(as_read) : proves_quickly(as_read)))
    return Agrees{};
  const reduce::CellPair normal = bench_.normalised(as_read);
  const bool is_new = normal.reference != as_read.reference || normal.candidate != as_read.candidate;
  if (thorough && is_new && proves_quickly(normal)) return Agrees{};
  as_read = normal;
  if (favourite_ == Rung::cases && proves_by_cases(as_read)) return Agrees{};
  if (favourite_ == Rung::values && agrees_at_each_value(as_read)) return Agrees{};
  if (favourite_ == Rung::solver && is_impossible(can_differ(bench_, as_read, solver_limits()))) return Agrees{};
  favourite_ = Rung::none;

  const witness::Demand demand = literals::demand_for(bench_.store, pair, readings, bench_.budget);
  if (auto found = witness::separate(bench_.store, pair, demand, bench_.search(kQuickWork), bench_.budget)) {
    // A witness's margin is narrower than a reading's reach near an exact number, and at a jump.
    auto more = demand.loose.empty() ? std::nullopt : reread(pair, readings, &found->inputs());
    return more ? Outcome(std::move(*more)) : *found;
  }
  Outcome outcome = thorough ? climb_on(pair, as_read, demand, readings) : Unsettled{"earlier cells are unsettled"};
  if (std::holds_alternative<Unsettled>(outcome)) ++unsettled_;
  return outcome;
}

Outcome Ladder::climb_on(reduce::CellPair pair, reduce::CellPair as_read, const witness::Demand& demand,
                         const literals::Readings& readings) {
  const auto solved_by = [&](Rung rung) {
    favourite_ = rung;
    return Agrees{};
  };
  if (proves_by_cases(as_read)) return solved_by(Rung::cases);
  if (is_impossible(bench_.solver.can_differ(bench_.store, as_read, {}, kOptionalLimits)))
    return solved_by(Rung::solver);
  if (agrees_at_each_value(as_read)) return solved_by(Rung::values);
  if (auto more = reread(pair, readings)) return *more;

  const witness::Effort effort = bench_.search(kLongWork);
  const smt::Outcome outcome = can_differ(bench_, as_read, solver_limits());
  if (is_impossible(outcome)) return solved_by(Rung::solver);
  if (const auto* possible = std::get_if<smt::Possible>(&outcome)) {
    auto found =
        witness::separate_near(bench_.store, pair, demand, possible->model, bench_.solver, effort, bench_.budget);
    if (found) return *found;
  }
  if (proves_at_length(as_read)) return solved_by(Rung::long_proof);
  if (auto found = witness::separate(bench_.store, pair, demand, effort, bench_.budget)) return *found;

  if (!demand.loose.empty() &&
      witness::separate(bench_.store, pair, {}, bench_.search(kQuickWork, false), bench_.budget)) {
    return Unsettled{
        "the two sides differ only by as much as the rounding of their constants explains; "
        "one may approximate a library function that was not recognised"};
  }
  std::string reason = "no proof was found that the two sides agree, and no input on which they differ";
  if (const auto* gave_up = std::get_if<smt::GaveUp>(&outcome)) reason += " (Z3: " + gave_up->reason + ")";
  return Unsettled{reason};
}

}  // namespace kerneq::decide
