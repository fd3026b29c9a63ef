#include "decide/definedness.h"

#include <absl/container/flat_hash_set.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "decide/literals/demand.h"
#include "decide/print/print.h"
#include "term/ops.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using prove::Need;
using prove::Obligation;
using term::Op;
using term::TermId;

constexpr std::uint64_t kStepsForMatches = 20'000'000;
constexpr std::uint64_t kQuickStepsForAMatch = 200'000;
constexpr std::uint64_t kStepsForTwins = 1'000'000;
constexpr std::size_t kMostTwinTests = 16;
/// For the identity test's error bound; no check gets near it.
constexpr std::uint64_t kMostTwinsInACheck = std::uint64_t{1} << 24U;
/// Of one batch, the probes that get a full search and Z3. Later ones get a short search.
constexpr std::size_t kThoroughProbes = 32;
constexpr std::size_t kProbesOfOneClass = 8;
constexpr unsigned kClassesOfOneObligation = 8;
constexpr std::uint64_t kThoroughWork = 300'000;
constexpr std::uint64_t kShortWork = 5'000;
constexpr smt::Limits kSolverLimits{.steps = 200'000, .terms = 2'000};

/// Which values of a term certainly leave the root not finite.
enum Spoils : std::uint8_t { kNothing = 0, kNaN = 1, kInfinityToo = 3 };

Spoils passed_on(const term::Store& store, TermId user, TermId operand) {
  if (term::is_function(store.op(user))) {
    const term::Function& function = term::function_of(store.op(user));
    const bool recovers =
        std::isfinite(function.at_minus_infinity.value) || std::isfinite(function.at_plus_infinity.value);
    return recovers ? kNaN : kInfinityToo;
  }
  switch (store.op(user)) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::negate:
    case Op::sum:
    case Op::round: return kInfinityToo;
    case Op::divide: return store.operands(user)[0] == operand ? kInfinityToo : kNaN;
    default: return kNothing;
  }
}

struct Site {
  Obligation obligation;
  bool spoils_root = false;
};

std::vector<Site> sites_under(const term::Store& store, TermId root, const Budget& budget) {
  absl::flat_hash_map<TermId, Spoils> reached;
  std::vector<Site> sites;
  for (std::vector<std::pair<TermId, Spoils>> stack{{root, kInfinityToo}}; !stack.empty();) {
    budget.poll();
    const auto [term, spoils] = stack.back();
    stack.pop_back();
    const auto [entry, is_new] = reached.try_emplace(term, spoils);
    if (!is_new && entry->second >= spoils) continue;
    entry->second = spoils;
    if (const auto obligation = is_new ? prove::obligation_of(store, term) : std::nullopt)
      sites.push_back({*obligation});
    term::for_each_node_operand(store, term, [&, user = term, above = spoils](TermId operand) {
      if (operand.has(TermId::kPartial)) stack.emplace_back(operand, std::min(above, passed_on(store, user, operand)));
    });
  }
  for (Site& site : sites) {
    site.spoils_root =
        reached.at(site.obligation.operation) >= (site.obligation.need == Need::nonnegative ? kNaN : kInfinityToo);
  }
  return sites;
}

bool has_free_exponent(const term::Store& store, TermId term) {
  return store.op(term) == Op::pow && !store.literal_value(store.operands(term)[1]);
}

/// What is known of operands, each named by a key and a sign.
class Facts {
 public:
  void add(std::uint64_t key, bool negated, Need need) {
    if (need != Need::nonzero) known_.emplace(key, negated, need);
    if (need == Need::positive) known_.emplace(key, negated, Need::nonnegative);
    if (need == Need::positive || need == Need::nonzero) known_.emplace(key, false, Need::nonzero);
  }
  [[nodiscard]] bool imply(std::uint64_t key, bool negated, Need need) const {
    return known_.contains(std::tuple(key, negated && need != Need::nonzero, need));
  }

 private:
  absl::flat_hash_set<std::tuple<std::uint64_t, bool, Need>> known_;
};

void drop_same_operands(std::span<const Obligation> facts, std::vector<Obligation>& open) {
  Facts known;
  for (const Obligation& fact : facts) {
    // An encoding is finite only for one format, which the operation names.
    known.add((fact.need == Need::finite_encoding ? fact.operation : fact.operand).bits(), false, fact.need);
  }
  std::erase_if(open, [&](const Obligation& x) {
    return known.imply((x.need == Need::finite_encoding ? x.operation : x.operand).bits(), false, x.need);
  });
}

void drop_same_signs(prove::Prover& prover, std::vector<Obligation> facts, std::vector<Obligation>& open,
                     std::uint64_t steps) {
  std::erase_if(facts, [](const Obligation& x) { return x.need == Need::finite_encoding; });
  if (facts.empty()) return;
  std::vector<TermId> operands;
  for (const auto* list : {&facts, &open}) {
    for (const Obligation& x : *list) operands.push_back(x.need == Need::finite_encoding ? term::kZero : x.operand);
  }
  const auto signs = prover.signs(operands, steps);
  Facts known;
  for (std::size_t i = 0; i < facts.size(); ++i) {
    if (signs[i]) known.add(signs[i]->key, signs[i]->negated, facts[i].need);
  }
  std::vector<Obligation> rest;
  for (std::size_t i = 0; i < open.size(); ++i) {
    const auto& sign = signs[facts.size() + i];
    if (!sign || !known.imply(sign->key, sign->negated, open[i].need)) rest.push_back(open[i]);
  }
  open = std::move(rest);
}

TermId is_finite(term::Store& store, TermId real) {
  return store.make(Op::equal, store.make(Op::subtract, real, real), term::kZero);
}

TermId violation(term::Store& store, const Obligation& obligation) {
  switch (obligation.need) {
    case Need::nonzero: return store.make(Op::equal, obligation.operand, term::kZero);
    case Need::nonnegative: return store.make(Op::less, obligation.operand, term::kZero);
    case Need::positive: return store.make(Op::less_equal, obligation.operand, term::kZero);
    default: return store.negation(is_finite(store, obligation.operation));
  }
}

TermId separates(term::Store& store, reduce::CellPair pair) {
  const auto [reference, candidate] = pair;
  if (reference.sort() == term::Sort::word) return store.negation(store.make(Op::word_equal, reference, candidate));
  const TermId differs = store.make(Op::differs, reference, candidate);
  return store.both(differs, is_finite(store, reference));
}

std::string assumption(const term::Store& store, const Obligation& obligation) {
  const char* const claim = obligation.need == Need::nonzero       ? "is not 0"
                            : obligation.need == Need::nonnegative ? "is not negative"
                            : obligation.need == Need::positive    ? "is positive"
                                                                   : "encodes a finite number";
  return fmt::format("{} {} wherever that matters", print::expression(store, obligation.operand, 60), claim);
}

}  // namespace

std::vector<Obligation> Definedness::left_over(reduce::CellPair pair) {
  prove::Ranges& ranges = bench_.ranges;
  if (pair.reference == pair.candidate || !(ranges.doubtful(pair.reference) || ranges.doubtful(pair.candidate)))
    return {};
  std::vector<Obligation> facts;
  std::vector<Obligation> open;
  // A power with any exponent can be finite at any base, so it answers only for itself.
  absl::flat_hash_set<TermId> powers;
  for (const TermId root : {pair.candidate, pair.reference}) {
    for (const auto& [obligation, spoils_root] : sites_under(bench_.store, root, bench_.budget)) {
      if (!ranges.met(obligation)) {
        const bool is_fact = root == pair.reference && spoils_root;
        if (is_fact && has_free_exponent(bench_.store, obligation.operation)) {
          powers.insert(obligation.operation);
        } else {
          (is_fact ? facts : open).push_back(obligation);
        }
      } else if (!ranges.doubtful(obligation.operand)) {
        facts.push_back(obligation);
      }
    }
  }
  std::erase_if(open, [&](const Obligation& x) { return powers.contains(x.operation); });
  drop_same_operands(facts, open);
  drop_twins(facts, open, false);
  drop_by_signs(facts, open, kQuickStepsForAMatch);
  if (!bench_.options.strict && facts.size() * open.size() <= kMostTwinTests) drop_twins(facts, open, true);
  drop_by_signs(facts, open, kStepsForMatches / 4);
  return open;
}

void Definedness::drop_by_signs(const std::vector<Obligation>& facts, std::vector<Obligation>& open,
                                std::uint64_t steps) {
  if (open.empty() || steps_ >= kStepsForMatches) return;
  const std::uint64_t before = bench_.prover.spent();
  drop_same_signs(bench_.prover, facts, open, steps);
  steps_ += bench_.prover.spent() - before;
}

void Definedness::drop_twins(const std::vector<Obligation>& facts, std::vector<Obligation>& open, bool tests) {
  if (twins_.empty() && !tests) return;
  std::erase_if(open, [&](const Obligation& x) {
    return x.need != Need::finite_encoding && std::ranges::any_of(facts, [&](const Obligation& fact) {
             if (fact.need != x.need && fact.need != Need::positive) return false;
             const std::pair operands(fact.operand, x.operand);
             if (const auto known = twins_.find(operands); known != twins_.end()) return known->second;
             return tests && twins_.emplace(operands, are_twins({fact.operand, x.operand})).first->second;
           });
  });
}

// A long recurrence, such as Welford's, may be too much for the prover and nothing for an identity test.
bool Definedness::are_twins(reduce::CellPair operands) {
  const std::array roots{operands.reference, operands.candidate};
  const term::Cone cone(bench_.store, roots);
  const Fingerprints tested(bench_.store, cone, roots, bench_.options, bench_.budget,
                            {.total_pairs = kMostTwinsInACheck});
  bench_.count(tested);
  if (tested.compare(roots[0], roots[1]) != Agreement::agree) return false;
  const bool is_proved = bench_.tally.evidence == Evidence::proof &&
                         bench_.prover.equal(operands.reference, operands.candidate, kStepsForTwins);
  if (!is_proved) bench_.tally.rely_on_test(tested.log2_error_bound());
  return true;
}

std::optional<witness::Separation> Definedness::check(reduce::CellPair pair, reduce::CellPair as_read,
                                                      const literals::Readings& readings) {
  std::optional<witness::Demand> demand;
  std::size_t probes = 0;
  for (const Obligation& obligation : left_over(as_read)) {
    const Probed before = probed_[obligation.operation];
    if (before.discharged) continue;
    if (probed_[obligation.operation].classes++ < kClassesOfOneObligation &&
        probes++ < (probes_ < kThoroughProbes ? kProbesOfOneClass : 1)) {
      if (!demand) demand = literals::demand_for(bench_.store, pair, readings, bench_.budget);
      const Finding finding = probe(pair, *demand, obligation);
      if (const auto* found = std::get_if<witness::Separation>(&finding)) return *found;
      if (std::holds_alternative<Harmless>(finding)) continue;
    }
    if (!bench_.tally.more_assumptions) bench_.tally.assume(assumption(bench_.store, obligation));
  }
  return std::nullopt;
}

Definedness::Finding Definedness::probe(reduce::CellPair pair, const witness::Demand& demand,
                                        const Obligation& obligation) {
  term::Store& store = bench_.store;
  const bool thorough = probes_++ < kThoroughProbes;
  const witness::Effort effort = bench_.search(thorough ? kThoroughWork : kShortWork);
  const TermId violated = violation(store, obligation);
  const TermId harmful = store.both(violated, separates(store, pair));
  // The first question is the smaller. The second sees the selects that guard the operation, in this class alone.
  for (const TermId question : thorough ? std::vector{violated, harmful} : std::vector<TermId>{}) {
    const smt::Outcome outcome = bench_.solver.can_hold(store, question, {}, kSolverLimits);
    if (std::holds_alternative<smt::Impossible>(outcome)) {
      probed_[obligation.operation].discharged = question == violated;
      return Harmless{};
    }
    if (const auto* possible = std::get_if<smt::Possible>(&outcome)) {
      auto found = witness::separate_near(store, pair, demand, possible->model, bench_.solver, effort, bench_.budget);
      if (found) return *found;
    }
  }
  const auto input = witness::satisfy(store, harmful, effort, bench_.budget);
  const auto found =
      input ? witness::Separation::confirm(store, pair, demand, input->inputs(), bench_.budget) : std::nullopt;
  return found ? Finding(*found) : NothingFound{};
}

}  // namespace kerneq::decide
