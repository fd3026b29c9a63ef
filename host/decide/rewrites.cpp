#include "decide/rewrites.h"

#include <algorithm>
#include <vector>

#include "decide/decodings.h"
#include "decide/masks/masks.h"
#include "decide/prove/branches.h"
#include "decide/prove/finiteness.h"
#include "decide/prove/identities.h"
#include "decide/prove/substitution.h"
#include "decide/workbench.h"

namespace kerneq::decide {
namespace {

using term::Op;
using term::TermId;
using Drafts = std::span<Draft>;

void on_each_side(Drafts drafts, absl::FunctionRef<TermId(TermId)> image) {
  for (Draft& draft : drafts) {
    if (draft.pair.reference != draft.pair.candidate)
      draft.pair = {image(draft.pair.reference), image(draft.pair.candidate)};
  }
}

/// Most rules start from an operator that most stores lack, which spares them a pass.
bool has_any(const Workbench& bench, std::initializer_list<Op> ops) {
  return std::ranges::any_of(ops, [&](Op op) { return bench.store.has_made(op); });
}

void on_each_node(Workbench& bench, Drafts drafts, prove::Substitution::Rewrite image) {
  prove::Substitution substitution(bench.store, bench.budget, nullptr, std::move(image));
  on_each_side(drafts, [&](TermId side) { return substitution.apply(side); });
}

// match:  a term without a variable
// if:     the machine makes of it, bit for bit, a literal that the other program has or is built on
// result: that literal
void fold_constants(Workbench& bench, Drafts drafts) {
  on_each_side(drafts, [&](TermId side) { return bench.as_read.with_folds(side); });
}

// match:  an exponential or a maximum that a literal at or below -10^4 reaches
// if:     ranges show that the exponential underflows, or that the masked operand of the maximum loses
// result: 0, or the other operand
void drop_masked(Workbench& bench, Drafts drafts) {
  on_each_side(drafts, [&](TermId side) { return bench.as_read.with_masks(side); });
}

// match:  a literal that is the rounding of a known number
// if:     it is under no floor, rounding or comparison at which the result may jump
// result: that number
void read_literals(Workbench& bench, Drafts drafts) {
  on_each_side(drafts, [&](TermId side) { return bench.as_read.with_numbers(side); });
}

// match:  a real that depends on at most eight bits of an input
// if:     for each value of those it is the narrow float that they encode, times one power of two
// result: that product
void recognise_decodings(Workbench& bench, Drafts drafts) {
  // Unless a side decodes a float or raises 2 to a byte, there is nothing to bring the other to.
  if (!has_any(bench, {Op::from_bits}) && !(has_any(bench, {Op::exp2}) && has_any(bench, {Op::from_unsigned}))) return;
  Decodings decodings(bench.store, bench.budget);
  prove::Substitution substitution(bench.store, bench.budget, [&](TermId node) { return decodings.recognised(node); });
  on_each_side(drafts, [&](TermId side) { return substitution.apply(side); });
}

// match:  f == f, or f - f == 0
// if:     ranges show that f is defined everywhere
// result: true
void settle_finiteness(Workbench& bench, Drafts drafts) {
  prove::Finiteness finiteness(bench.store, bench.ranges, bench.budget);
  on_each_side(drafts, [&](TermId side) { return finiteness.settled(side); });
}

// match:  a < b ? A * exp(a - b) + B : A + B * exp(b - a), wherever the selects lie in it
// result: A * exp(a - m) + B * exp(b - m), with m = max(a, b)
void merge_without_choices(Workbench& bench, Drafts drafts) {
  on_each_side(drafts, [&](TermId side) { return bench.merges.without_choices(side); });
}

// match:  a nest of steps that keep the better value, and on a tie the same one of two positions
// result: the same steps as a loop over the positions
void order_argmax(Workbench& bench, Drafts drafts) {
  if (!has_any(bench, {Op::less, Op::less_equal, Op::equal, Op::differs})) return;
  on_each_side(drafts, [&](TermId side) { return bench.argmax.in_order(side); });
}

// match:  a choice or a sum that takes x[j] where an index is j
// if:     every value of the index is covered
// result: x[index]
void fold_one_hot(Workbench& bench, Drafts drafts) {
  if (!has_any(bench, {Op::word_equal})) return;
  on_each_side(drafts, [&](TermId side) { return bench.one_hot.folded(side); });
}

// match:  g == 1 ? x : x * g, or an operation on a choice by whether a row's largest magnitude is 0
// result: x * g, or the choice of the operation's results
void hoist_guards(Workbench& bench, Drafts drafts) {
  if (!has_any(bench, {Op::equal, Op::abs})) return;
  on_each_side(drafts, [&](TermId side) { return bench.guards.outermost(side); });
}

// match:  clamps, roundings and saturating conversions of one real, in any order
// if:     the bounds are integers
// result: the real, clamped once and converted last
void merge_clamps(Workbench& bench, Drafts drafts) {
  if (!has_any(bench, {Op::floor, Op::rint, Op::to_signed, Op::to_unsigned})) return;
  on_each_side(drafts, [&](TermId side) { return bench.clamps.in_one_form(side); });
}

// match:  pow(x, n), exp2(x + n), exp(x - log(y)), or a root or a logarithm of constants
// if:     n is small and whole or half, or the value is a fraction
// result: a product, or that fraction
void use_identities(Workbench& bench, Drafts drafts) {
  on_each_node(bench, drafts, [&](TermId term) { return prove::as_algebra(bench.store, term, bench.budget); });
}

// match:  a < b ? p : q
// if:     p - q is proved to have the sign of a - b or its opposite, or p to be q rescaled from a to b
// result: an extremum of p and q, or q rescaled to max(a, b)
void remove_branches(Workbench& bench, Drafts drafts) {
  if (!has_any(bench, {Op::less, Op::less_equal})) return;
  constexpr std::uint64_t kStepsForABranch = 100'000;
  constexpr std::uint64_t kStepsForAllBranches = 5'000'000;
  const std::uint64_t limit = bench.prover.spent() + kStepsForAllBranches;
  on_each_node(bench, drafts, [&](TermId term) {
    return prove::without_branch(bench.store, bench.prover, term, bench.prover.spent() < limit ? kStepsForABranch : 0);
  });
}

// match:  sides in which data chooses what is masked
// if:     they are infinite and NaN under the same masks
// result: their finite parts, with one form for each maximum, or multiplied out
template <masks::Method method>
void work_out_masks(Workbench& bench, Drafts drafts) {
  std::vector<reduce::CellPair> pairs;
  for (const Draft& draft : drafts) pairs.push_back(draft.pair);
  std::vector<masks::Unmasked> found = masks::unmask(bench.store, bench.ranges, pairs, method, bench.budget);
  for (std::size_t i = 0; i < found.size(); ++i) {
    drafts[i].pair = found[i].pair.value_or(pairs[i]);
    if (auto& apart = found[i].apart) drafts[i].suspect = std::make_shared<const Inputs>(std::move(*apart));
  }
}

}  // namespace

constexpr std::array<RewriteRule, kRewriteCount> kRewriteRules{{
    {Rewrite::folded_constants, "folded-constants", Keeps::rounded_values, fold_constants},
    {Rewrite::finite_masks, "finite-masks", Keeps::rounded_values, drop_masked},
    {Rewrite::readings, "readings", Keeps::rounded_values, read_literals},
    {Rewrite::decodings, "decodings", Keeps::values, recognise_decodings},
    {Rewrite::finiteness, "finiteness", Keeps::values, settle_finiteness},
    {Rewrite::merges, "merges", Keeps::defined_values, merge_without_choices},
    {Rewrite::argmax, "argmax", Keeps::defined_values, order_argmax},
    {Rewrite::one_hot, "one-hot", Keeps::defined_values, fold_one_hot},
    {Rewrite::guards, "guards", Keeps::defined_values, hoist_guards},
    {Rewrite::clamps, "clamps", Keeps::defined_values, merge_clamps},
    {Rewrite::identities, "identities", Keeps::defined_values, use_identities},
    {Rewrite::branches, "branches", Keeps::defined_values, remove_branches},
    {Rewrite::masked_maxima, "masked-maxima", Keeps::differences, work_out_masks<masks::Method::maxima>},
    {Rewrite::masked_monomials, "masked-monomials", Keeps::differences, work_out_masks<masks::Method::monomials>},
}};
static_assert(std::ranges::is_sorted(kRewriteRules, std::less_equal{}, &RewriteRule::rewrite));

void rewrite(Workbench& bench, std::span<Goal> goals, std::initializer_list<Rewrite> rewrites) {
  if (goals.empty()) return;
  std::vector<Draft> drafts;
  drafts.reserve(goals.size());
  for (const Goal& goal : goals) drafts.push_back(goal.draft_);
  for (const Rewrite which : rewrites) {
    const auto index = static_cast<std::size_t>(which);
    kRewriteRules.at(index).apply(bench, drafts);
    for (std::size_t i = 0; i < goals.size(); ++i) {
      if (!goals[i].has(drafts[i].pair)) goals[i].rewrites_.set(index);
      goals[i].draft_ = drafts[i];
    }
  }
}

Goal normalised(Workbench& bench, Goal goal) {
  rewrite(bench, {&goal, 1}, {Rewrite::merges, Rewrite::argmax, Rewrite::one_hot, Rewrite::guards, Rewrite::clamps});
  return goal;
}

}  // namespace kerneq::decide
