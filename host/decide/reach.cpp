// Settles the conditions of faults. Literals are taken exactly here: the machine does the same.
#include <absl/container/flat_hash_set.h>

#include "decide/decide.h"
#include "decide/definedness.h"
#include "decide/exact/every_input.h"
#include "decide/ladder.h"
#include "decide/prove/finiteness.h"
#include "decide/prove/substitution.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using term::TermId;

constexpr std::uint64_t kQuickReachSteps = 50'000;
constexpr std::uint64_t kQuickReachWork = 10'000;
constexpr std::uint64_t kLongReachWork = 5'000'000;
/// Once so many conditions are open, only a quick search is worth making.
constexpr unsigned kMaxThoroughReaches = 4;
constexpr std::array<std::string_view, 2> kConditions{"condition of a fault", "conditions of faults"};

/// Whether it asks if two values are the same, as of two unordered stores. Of words, only choices can be shown to be.
bool compares_copies(const term::Store& store, TermId term) {
  if (store.op(term) != term::Op::word_equal) return store.op(term) == term::Op::differs;
  return std::ranges::all_of(store.operands(term), [&](TermId word) {
    while (store.op(word) == term::Op::sign_extend || store.op(word) == term::Op::extract) word = store.left(word);
    return store.op(word) == term::Op::select;
  });
}

std::vector<TermId> copy_atoms(const term::Store& store, std::span<const TermId> conditions, const Budget& budget) {
  std::vector<TermId> atoms;
  std::vector<bool> seen(store.size());
  for (const TermId condition : conditions) {
    term::walk(
        store, condition, [&](TermId term) -> bool { return seen[term.index()]; },
        [&](TermId term) {
          budget.poll();
          seen[term.index()] = true;
          if (compares_copies(store, term)) atoms.push_back(term);
        });
  }
  return atoms;
}

/// The atoms whose sides are the same function. Each thread of a butterfly has its own order of the same steps.
absl::flat_hash_set<TermId> never_differing(Workbench& bench, std::span<const TermId> conditions, Notes& notes) {
  const std::vector<TermId> atoms = copy_atoms(bench.store, conditions, bench.budget);
  std::vector<Goal> goals;
  goals.reserve(atoms.size());
  for (const TermId atom : atoms)
    goals.emplace_back(reduce::CellPair{bench.store.operands(atom)[0], bench.store.operands(atom)[1]});
  rewrite(bench, goals, {Rewrite::argmax});
  const std::vector<Tested> tested = Tested::of(bench, goals, goals.size());
  Ladder ladder(bench, kOptionalSteps);
  Definedness definedness(bench);
  absl::flat_hash_set<TermId> result;
  const std::uint64_t limit = 2 * kOptionalSteps;
  for (std::size_t i = 0; i < atoms.size(); ++i) {
    const reduce::CellPair pair = goals[i].origin();
    const bool is_worth_a_try = pair.reference.sort() == term::Sort::real && bench.prover.spent() < limit;
    const std::optional<Agrees> proof = tested[i].agrees() ? ladder.confirm(tested[i])
                                        : is_worth_a_try   ? ladder.prove_quickly(goals[i])
                                                           : std::nullopt;
    if (!proof || !std::holds_alternative<Definedness::Everywhere>(definedness.check(pair, pair, {}))) continue;
    bench.tally.rely_on(*proof);
    result.insert(atoms[i]);
  }
  notes.stores_may_differ |= std::ranges::any_of(
      atoms, [&](TermId atom) { return bench.store.op(atom) == term::Op::differs && !result.contains(atom); });
  return result;
}

/// `simplified` is the same function as `condition`.
std::variant<Excluded, witness::Satisfaction, Unsettled> settle(Workbench& bench, TermId condition, TermId simplified,
                                                                bool thorough) {
  const auto excluded_by = [&](const char* how) {
    ++bench.tally.steps[how];
    return Excluded{};
  };
  if (!bench.ranges.doubtful(simplified) && bench.prover.equal(simplified, term::kFalse, kQuickReachSteps))
    return excluded_by("normal forms");
  if (auto found = witness::satisfy(bench.store, condition, bench.search(kQuickReachWork), bench.budget)) return *found;
  if (!thorough) return Unsettled{"earlier conditions are unsettled"};
  const auto is_false = [&](exact::Evaluator& evaluator) {
    return evaluator.value(condition).is_known() && !evaluator.value(condition).is_true();
  };
  if (bench.store.has_made(term::Op::round) &&
      exact::holds_on_every_input(bench.store, {&condition, 1}, is_false, bench.budget))
    return excluded_by("exact evaluation on every input");

  const witness::Effort effort = bench.search(kLongReachWork);
  const smt::Outcome outcome = bench.solver.can_hold(bench.store, simplified);
  if (std::holds_alternative<smt::Impossible>(outcome)) return excluded_by("Z3");
  if (const auto* possible = std::get_if<smt::Possible>(&outcome)) {
    if (auto found = witness::satisfy_near(bench.store, condition, possible->model, bench.solver, effort, bench.budget))
      return *found;
  }
  if (auto found = witness::satisfy(bench.store, condition, effort, bench.budget)) return *found;
  std::string reason = "no input was found that leads there, and no proof that none does";
  if (const auto* gave_up = std::get_if<smt::GaveUp>(&outcome)) reason += " (Z3: " + gave_up->reason + ")";
  return Unsettled{reason};
}

}  // namespace

std::variant<Excluded, Reached, Open> reach(term::Store& store, std::span<const TermId> conditions,
                                            const Options& options, const Budget& budget, Notes& notes) {
  Workbench bench(store, options, budget);
  prove::Finiteness finiteness(store, bench.ranges, budget);
  std::vector<TermId> plain;
  for (const TermId condition : conditions) plain.push_back(finiteness.settled(condition));
  const absl::flat_hash_set<TermId> same = never_differing(bench, plain, notes);
  prove::Substitution simplify(store, budget, [&](TermId term) {
    return same.contains(term) ? std::optional(term::truth(store.op(term) == term::Op::word_equal)) : std::nullopt;
  });

  absl::flat_hash_set<TermId> seen{term::kFalse};
  std::optional<Open> open;
  unsigned unsettled = 0;
  for (std::size_t i = 0; i < conditions.size(); ++i) {
    const TermId simplified = same.empty() ? plain[i] : simplify.apply(plain[i]);
    if (!seen.insert(simplified).second) continue;
    const auto outcome = settle(bench, plain[i], simplified, unsettled < kMaxThoroughReaches);
    if (const auto* found = std::get_if<witness::Satisfaction>(&outcome)) {
      bench.total().write(notes, kConditions);
      return Reached{i, found->inputs()};
    }
    if (const auto* left = std::get_if<Unsettled>(&outcome); left != nullptr && unsettled++ == 0)
      open = Open{i, left->reason};
  }
  bench.total().write(notes, kConditions);
  if (open) return *open;
  return Excluded{bench.tally.evidence};
}

}  // namespace kerneq::decide
