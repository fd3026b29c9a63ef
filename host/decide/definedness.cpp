#include "decide/definedness.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "decide/congruence.h"
#include "decide/identity_test.h"
#include "decide/literals/demand.h"
#include "decide/masks/masks.h"
#include "decide/piecewise.h"
#include "decide/print/print.h"
#include "decide/prove/finiteness.h"
#include "decide/prove/identities.h"
#include "decide/prove/values.h"
#include "decide/twins.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using prove::Need;
using prove::Obligation;
using reduce::CellPair;
using term::Op;
using term::TermId;

/// The work on cases is counted in terms that are made or tested. A question to Z3 counts as many.
constexpr std::int64_t kWorkOnCases = 4'000'000;
constexpr std::int64_t kWorkOnCasesForAPair = 50'000;
constexpr std::int64_t kWorkOfAQuestion = 20'000;
constexpr int kMostFailuresAtOnce = 4;
constexpr std::size_t kMostRememberedCases = 256;
constexpr std::uint64_t kStepsInACase = 200'000;
/// Of one batch, the probes that get a full search and Z3. Later ones get a short search.
constexpr std::size_t kThoroughProbes = 32;
constexpr std::size_t kProbesOfOneClass = 8;
/// Once so many pairs are in doubt, the others are not looked at.
constexpr unsigned kMostDoubts = 16;
constexpr std::uint64_t kThoroughWork = 300'000;
constexpr std::uint64_t kShortWork = 5'000;
constexpr smt::Limits kSolverLimits{.steps = 200'000, .terms = 2'000};

TermId violation(term::Store& store, const Obligation& obligation) {
  if (obligation.need == Need::nonzero) return store.make(Op::equal, obligation.operand, term::kZero);
  if (obligation.need == Need::nonnegative) return store.make(Op::less, obligation.operand, term::kZero);
  if (obligation.need == Need::positive) return store.make(Op::less_equal, obligation.operand, term::kZero);
  const TermId gap = store.make(Op::subtract, obligation.operation, obligation.operation);
  return store.negation(store.make(Op::equal, gap, term::kZero));
}

TermId separates(term::Store& store, CellPair pair) {
  const auto [reference, candidate] = pair;
  if (reference.sort() == term::Sort::word) return store.negation(store.make(Op::word_equal, reference, candidate));
  return store.make(Op::differs, reference, candidate);
}

std::string reason_for(const term::Store& store, const Obligation& obligation) {
  const char* const failure = obligation.need == Need::nonzero       ? "is 0"
                              : obligation.need == Need::nonnegative ? "is negative"
                              : obligation.need == Need::positive    ? "is not positive"
                                                                     : "gives no finite number";
  return fmt::format(
      "the two sides agree wherever their divisions, roots and logarithms are defined, but no proof and no witness was "
      "found for the inputs at which {} {}; declare bounds that rule those out",
      print::expression(store, obligation.operand, 60), failure);
}

/// Without the freedom that `as_asked` gave it: sides that are the same everywhere need none.
CellPair unfreed(const term::Store& store, CellPair pair) {
  const term::Operands in = store.operands(pair.candidate);
  const bool is_freed = store.op(pair.candidate) == Op::select && in[2] == pair.reference;
  return {pair.reference, is_freed ? in[1] : pair.candidate};
}

}  // namespace

CellPair as_asked(Workbench& bench, CellPair pair) {
  const auto [reference, candidate] = pair;
  if (!bench.options.where_defined || reference.sort() != term::Sort::real || reference == candidate) return pair;
  term::Store& store = bench.store;
  const term::Extended parts = store.split(reference);
  TermId freed = candidate;
  if (bench.ranges.doubtful(parts.finite)) {
    const TermId is_number = store.make(Op::equal, parts.finite, parts.finite);
    freed = store.select(store.either(is_number, store.either(parts.plus, parts.minus)), freed, parts.finite);
  }
  if (parts.nan != store.split(freed).nan) freed = store.select(parts.nan, term::kNaN, freed);
  return {reference, freed};
}

Definedness::Definedness(Workbench& bench)
    : bench_(bench),
      obligations_(bench),
      plain_(
          bench.store, bench.budget,
          [](TermId term) { return term.has(TermId::kPartial) ? std::nullopt : std::optional(term); },
          [this](TermId term) {
            term::Store& store = bench_.store;
            const std::optional<TermId> tested = prove::tested_for_finiteness(store, term);
            if (tested && obligations_.is_total(*tested)) return term::kTrue;
            if (const auto value = prove::seeded(store, term); value && obligations_.is_total(*value)) return *value;
            // pow(-inf, 0.5) is no root.
            const bool is_plain_power = store.op(term) == Op::pow && obligations_.is_total(store.operands(term)[0]);
            return is_plain_power ? prove::as_algebra(store, term, bench_.budget) : term;
          }),
      work_left_(kWorkOnCases) {}

/// The same values at every input, with roots and products for powers.
CellPair Definedness::plain(CellPair pair) { return {plain_.apply(pair.reference), plain_.apply(pair.candidate)}; }

void Definedness::prepare(std::span<const CellPair> pairs) {
  std::vector<CellPair> asked;
  for (const CellPair pair : pairs) {
    if (!congruent_.contains(Sides(pair.reference, pair.candidate)) && !is_plain(pair)) asked.push_back(pair);
  }
  std::vector<CellPair> compared;
  compared.reserve(asked.size());
  for (const CellPair pair : asked) compared.push_back(plain(unfreed(bench_.store, pair)));
  const std::vector<bool> equal = congruent(bench_, obligations_, compared);
  for (std::size_t i = 0; i < asked.size(); ++i) congruent_[Sides(asked[i].reference, asked[i].candidate)] = equal[i];
}

bool Definedness::is_plain(CellPair pair) {
  if (pair.reference == pair.candidate) return true;
  const auto known = congruent_.find(Sides(pair.reference, pair.candidate));
  return (known != congruent_.end() && known->second) || obligations_.open_in(pair).empty();
}

Definedness::Finding Definedness::check(CellPair pair, CellPair as_read, const literals::Readings& readings) {
  prepare({&as_read, 1});
  if (is_plain(as_read)) {
    const auto known = congruent_.find(Sides(as_read.reference, as_read.candidate));
    if (known != congruent_.end() && known->second)
      ++bench_.tally.steps["where undefined, the laws of infinities and NaN"];
    return Everywhere{};
  }
  if (doubts_ >= kMostDoubts) return Doubt{"earlier cells are unsettled"};
  work_left_ += kWorkOnCasesForAPair;
  if (doubts_ == 0 && agrees_where_undefined(as_read, term::kTrue, 0)) {
    ++bench_.tally.steps["where undefined, each operand that may be 0 or negative"];
    return Everywhere{};
  }

  const auto cases = prove::at_each_value(bench_.store, {as_read.reference, as_read.candidate}, bench_.budget);
  if (!cases.empty() && std::ranges::all_of(cases, [&](prove::Sides sides) {
        return is_plain({sides[0], sides[1]});
      })) {
    ++bench_.tally.steps["where undefined, each value of an index"];
    return Everywhere{};
  }

  const witness::Demand demand = literals::demand_for(bench_.store, pair, readings, bench_.budget);
  const witness::Effort effort = bench_.search(doubts_ == 0 ? kThoroughWork : kShortWork);
  if (auto found = witness::separate(bench_.store, pair, demand, effort, bench_.budget)) return *found;
  std::optional<Obligation> left;
  std::size_t failed = 0;
  for (const Obligation& obligation : obligations_.open_in(as_read)) {
    const auto finding = probe(pair, as_read, demand, obligation);
    if (const auto* found = std::get_if<witness::Separation>(&finding)) return *found;
    if (std::holds_alternative<Harmless>(finding)) continue;
    if (!left) left = obligation;
    if (++failed >= (probes_ < kThoroughProbes ? kProbesOfOneClass : 1)) break;
  }
  if (left) {
    ++doubts_;
    return Doubt{reason_for(bench_.store, *left)};
  }
  ++bench_.tally.steps["where undefined, Z3"];
  return Everywhere{};
}

bool Definedness::agrees(CellPair pair, TermId given, int depth) {
  if (pair.reference == pair.candidate) return true;
  const std::int64_t size = term::Cone(bench_.store, std::array{pair.reference, pair.candidate}).size();
  if ((work_left_ -= size) < 0) return false;
  if (masks::may_be_masked(bench_.store, pair)) {
    for (const masks::Method method : {masks::Method::maxima, masks::Method::monomials}) {
      const auto finite = masks::unmask(bench_.store, bench_.ranges, {&pair, 1}, method, bench_.budget)[0].pair;
      if (!finite) break;
      if (passes_identity_test(*finite) && agrees_where_undefined(*finite, given, depth)) return true;
    }
  }
  return agrees_where_defined(pair, given) && agrees_where_undefined(pair, given, depth);
}

bool Definedness::passes_identity_test(CellPair pair) {
  const Tested tested = Tested::of(bench_, Goal(pair));
  // The bound of this test does not count those of the other cases.
  return tested.agrees() && confirm_twins(bench_, tested.goal().pair(), std::nullopt);
}

bool Definedness::agrees_where_defined(CellPair pair, TermId given) {
  term::Store& store = bench_.store;
  if (passes_identity_test(pair) || bench_.prover.equal(pair.reference, pair.candidate, kStepsInACase)) return true;
  if ((work_left_ -= kWorkOfAQuestion) < 0) return false;
  for (const Obligation& obligation : obligations_.open_in(pair))
    given = store.both(given, store.negation(violation(store, obligation)));
  const TermId rest =
      pair.reference.sort() == term::Sort::real ? term::kZero : store.word(store.width(pair.reference), 0);
  const CellPair there{store.select(given, pair.reference, rest), store.select(given, pair.candidate, rest)};
  return std::holds_alternative<smt::Impossible>(can_differ(bench_, there, kSolverLimits));
}

bool Definedness::agrees_where_undefined(CellPair pair, TermId given, int depth) {
  prepare({&pair, 1});
  if (is_plain(pair)) return true;
  if (depth == kMostFailuresAtOnce) return false;
  pair = plain(pair);
  const auto cases = cases_of(pair, obligations_.open_in(pair));
  return cases && std::ranges::all_of(*cases, [&](const Case& each) { return agrees_in(each, pair, given, depth); });
}

// Of the operations that fail at an input, take one with the fewest open ones nested under it. All that are nested less
// deeply are defined there. So a case may suppose that, and only operands of one depth may share a case.
std::optional<std::vector<Definedness::Case>> Definedness::cases_of(CellPair pair, std::span<const Obligation> open) {
  absl::flat_hash_map<TermId, std::size_t> depths;
  const auto depth_of = [&](TermId term) { return depths.contains(term) ? depths.at(term) : 0; };
  for (const TermId root : {pair.reference, pair.candidate}) {
    term::walk(
        bench_.store, root, [&](TermId term) { return depths.contains(term) || obligations_.is_total(term); },
        [&](TermId term) {
          std::size_t depth = 0;
          term::for_each_node_operand(bench_.store, term, [&](TermId x) { depth = std::max(depth, depth_of(x)); });
          depths.emplace(term, depth + (obligations_.is_open(term) ? 1 : 0));
        });
  }
  std::map<std::pair<std::size_t, Failure>, std::vector<TermId>> failing;
  for (const auto& [operation, operand, need] : open) {
    if (!is_on_sign(need)) return std::nullopt;
    if (need != Need::nonzero && !bench_.ranges.range(operand).nonnegative())
      failing[{depth_of(operand), Failure::negative}].push_back(operand);
    if (need == Need::nonnegative) continue;
    for (const TermId factor : factors_that_may_vanish(bench_, operand))
      failing[{depth_of(factor), Failure::zero}].push_back(factor);
  }
  std::vector<Case> cases;
  for (auto& [kind, operands] : failing) group(kind.second, std::move(operands), cases);
  return cases;
}

/// Puts together the operands that are twins, or that have one sign.
void Definedness::group(Failure failure, std::vector<TermId> operands, std::vector<Case>& cases) {
  std::ranges::sort(operands);
  operands.erase(std::unique(operands.begin(), operands.end()), operands.end());
  if (operands.size() == 1) return cases.push_back({failure, std::move(operands)});
  work_left_ -= term::Cone(bench_.store, operands).size();
  Twins twins(bench_, operands);
  std::vector<TermId> firsts;
  firsts.reserve(operands.size());
  for (const TermId operand : operands) firsts.push_back(twins.first(operand));
  const auto signs = obligations_.signs(firsts, false);
  std::map<std::pair<std::uint64_t, int>, std::vector<TermId>> groups;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    if (signs[i]) {
      groups[{signs[i]->key, failure == Failure::negative && signs[i]->negated ? -1 : 1}].push_back(operands[i]);
    } else {
      groups[{firsts[i].bits(), 0}].push_back(operands[i]);
    }
  }
  for (auto& [key, members] : groups) cases.emplace_back(failure, std::move(members));
}

bool Definedness::agrees_in(const Case& failing, CellPair pair, TermId given, int depth) {
  if (work_left_ < 0) return false;
  if (singularities_.size() == kMostRememberedCases) singularities_.clear();
  const auto& [failure, operands] = failing;
  CellPair there;
  try {
    const auto [entry, is_new] = singularities_.try_emplace(failing, bench_, obligations_, operands, failure);
    Singularity& singularity = entry->second;
    if (singularity.is_impossible()) return true;
    const std::size_t before = is_new ? 0 : singularity.work();
    there = {singularity.there(pair.reference), singularity.there(pair.candidate)};
    work_left_ -= static_cast<std::int64_t>(singularity.work() - before);
  } catch (const Undecided&) {
    // The store has no rule for some operation on an infinity.
    bench_.budget.poll();
    return false;
  }
  const TermId fails = bench_.store.make(failure == Failure::zero ? Op::equal : Op::less, operands[0], term::kZero);
  return agrees(there, bench_.store.both(given, fails), depth + 1);
}

std::variant<Definedness::Harmless, Definedness::NothingFound, witness::Separation> Definedness::probe(
    CellPair pair, CellPair as_read, const witness::Demand& demand, const Obligation& obligation) {
  term::Store& store = bench_.store;
  const bool thorough = probes_ < kThoroughProbes && (work_left_ -= kWorkOfAQuestion) > -kWorkOnCases;
  const witness::Effort effort = bench_.search(thorough ? kThoroughWork : kShortWork);
  const TermId violated = violation(store, obligation);
  const TermId harmful = store.both(violated, separates(store, as_read));
  // The first question is the smaller. The second sees the selects that guard the operation, in this class alone.
  for (const TermId question : thorough ? std::vector{violated, harmful} : std::vector<TermId>{}) {
    const smt::Outcome outcome = bench_.solver.can_hold(store, question, {}, kSolverLimits);
    if (std::holds_alternative<smt::Impossible>(outcome)) {
      if (question == violated) obligations_.discharge(obligation);
      return Harmless{};
    }
    if (const auto* possible = std::get_if<smt::Possible>(&outcome)) {
      auto found = witness::separate_near(store, pair, demand, possible->model, bench_.solver, effort, bench_.budget);
      if (found) return *found;
    }
  }
  ++probes_;
  const auto input = witness::satisfy(store, harmful, effort, bench_.budget);
  const auto found =
      input ? witness::Separation::confirm(store, pair, demand, input->inputs(), bench_.budget) : std::nullopt;
  if (found) return *found;
  return NothingFound{};
}

}  // namespace kerneq::decide
