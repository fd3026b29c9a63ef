#include "decide/masks/guards.h"

#include <utility>
#include <vector>

#include "decide/masks/care.h"
#include "decide/prove/substitution.h"
#include "term/sum.h"

namespace kerneq::masks {
namespace {

using term::Op;
using term::TermId;
using Products = std::vector<std::pair<TermId, TermId>>;

class Guards {
 public:
  Guards(term::Store& store, Facts& facts, const Budget& budget) : store_(store), facts_(facts), budget_(budget) {}

  TermId of_products(TermId term) {
    Products products = products_of(term);
    bool changed = false;
    for (auto& [left, right] : products) {
      const std::pair before(left, right);
      left = factor_of(left, right);
      right = factor_of(right, left);
      changed |= before != std::pair(left, right);
    }
    return changed ? sum_of(products) : term;
  }

  TermId of_select(TermId term) {
    const term::Operands parts = store_.operands(term);
    const Path test = facts_[parts[0]].holds;
    if (!facts_.is_guard(test)) return term;
    if (const auto merged = update_of(test, parts[1], parts[2])) return *merged;
    return update_of(facts_.paths.negation(test), parts[2], parts[1]).value_or(term);
  }

 private:
  [[nodiscard]] Products products_of(TermId term) const {
    if (store_.op(term) == Op::multiply) return {{store_.operands(term)[0], store_.operands(term)[1]}};
    if (store_.op(term) == Op::add)
      return {{store_.operands(term)[0], term::kOne}, {store_.operands(term)[1], term::kOne}};
    Products products;
    for (const term::Run& run : store_.runs(term)) {
      for (std::uint32_t i = 0; i < run.count; ++i) products.emplace_back(run.left_at(i), run.right_at(i));
    }
    return products;
  }

  TermId sum_of(const Products& products) {
    term::SumBuilder builder(store_);
    for (const auto& [left, right] : products) builder.add(left, right);
    return builder.finish();
  }

  /// `factor`, without the arms that are chosen only where `other` is 0.
  TermId factor_of(TermId factor, TermId other) {
    while (store_.op(factor) == Op::select && facts_[other].zero != Path::never) {
      const term::Operands parts = store_.operands(factor);
      const Path test = facts_[parts[0]].holds;
      const Path doubtful = facts_.paths.either(facts_[parts[1]].doubtful, facts_[parts[2]].doubtful);
      const Path idle = facts_.without(facts_[other].zero, doubtful);
      const bool first_is_idle = facts_.implies(test, idle);
      if (!first_is_idle && !facts_.implies(facts_.paths.negation(test), idle)) break;
      factor = parts[first_is_idle ? 2 : 1];
    }
    return factor;
  }

  /// Whether a factor is 1 wherever `known` holds, as when it rescales by a maximum that does not move there.
  bool is_one(TermId factor, Path known) {
    const TermId absent = store_.literal(Type::f64, kBelowAll);
    const auto simplify = [&](TermId term) {
      const Op op = store_.op(term);
      const term::Operands in = store_.operands(term);
      if (op == Op::select && term.sort() == term::Sort::real) {
        const Path test = facts_[in[0]].holds;
        return facts_.implies(known, test) ? in[1] : facts_.paths.both(known, test) == Path::never ? in[2] : term;
      }
      if (op == Op::max && (in[0] == absent || in[1] == absent)) return in[in[0] == absent ? 1 : 0];
      const bool cancels =
          (op == Op::subtract && in[0] == in[1]) || (op == Op::add && store_.make(Op::negate, in[0]) == in[1]);
      return cancels && facts_[term].doubtful == Path::never ? term::kZero : term;
    };
    const auto keep = [&](TermId term) { return facts_[term].guarded ? std::nullopt : std::optional(term); };
    return facts_[factor].doubtful == Path::never &&
           prove::Substitution(store_, budget_, keep, simplify).apply(factor) == term::kOne;
  }

  /// The select that keeps `old` where `skips` holds and otherwise takes `updated`, as one sum.
  std::optional<TermId> update_of(Path skips, TermId old, TermId updated) {
    if (facts_.implies(skips, facts_.paths.both(facts_[old].zero, facts_[updated].zero))) return updated;
    if (old == term::kZero) return std::nullopt;
    Products rest;
    std::optional<TermId> factor;
    constexpr std::size_t kMostProducts = 4096;
    for (Products open{{updated, term::kOne}}; !open.empty();) {
      if (open.size() + rest.size() > kMostProducts) return std::nullopt;
      auto [left, right] = open.back();
      open.pop_back();
      if (right == old || left == term::kOne) std::swap(left, right);
      const Op op = store_.op(left);
      if (left == old && !factor) {
        factor = right;
      } else if (right == term::kOne && (op == Op::add || op == Op::sum || op == Op::multiply)) {
        const Products parts = products_of(left);
        open.insert(open.end(), parts.begin(), parts.end());
      } else {
        rest.emplace_back(left, right);
      }
    }
    if (!factor || !is_one(*factor, facts_.without(skips, facts_[old].zero))) return std::nullopt;
    TermId added = sum_of(rest);
    if (!facts_.implies(skips, facts_[added].zero))
      added = store_.select(facts_.paths.condition(skips), term::kZero, added);
    return store_.make(Op::add, store_.make(Op::multiply, old, *factor), added);
  }

  term::Store& store_;
  Facts& facts_;
  const Budget& budget_;
};

}  // namespace

TermId without_idle_guards(term::Store& store, Facts& facts, TermId term, const Budget& budget) {
  const Op op = store.op(term);
  if (op == Op::multiply || op == Op::sum) return Guards(store, facts, budget).of_products(term);
  return op == Op::select && term.sort() == term::Sort::real ? Guards(store, facts, budget).of_select(term) : term;
}

}  // namespace kerneq::masks
