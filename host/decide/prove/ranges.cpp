#include "decide/prove/ranges.h"

#include <cmath>

#include "term/ops.h"
#include "term/range.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

bool satisfies(const term::Store& store, const Interval& range, const Obligation& obligation) {
  switch (obligation.need) {
    case Need::nonzero: return range.nonzero();
    case Need::nonnegative: return range.nonnegative();
    case Need::positive: return range.positive();
    case Need::in_domain: return range.is_within(term::function_of(store.op(obligation.operation)).domain);
    case Need::finite_encoding: break;
  }
  return false;
}

}  // namespace

std::optional<Obligation> obligation_of(const term::Store& store, TermId term) {
  if (!term.has(TermId::kPartial)) return std::nullopt;
  const auto on = [&](std::size_t operand, Need need) { return Obligation{term, store.operands(term)[operand], need}; };
  const Op op = store.op(term);
  if (!term::operator_of(op).is_partial) return std::nullopt;
  if (op == Op::divide) return on(1, Need::nonzero);
  if (op == Op::from_bits) return on(0, Need::finite_encoding);
  if (op != Op::pow) {
    const Interval& domain = term::function_of(op).domain;
    if (domain.low != 0 || std::isfinite(domain.high)) return on(0, Need::in_domain);
    return on(0, domain.excludes_zero ? Need::positive : Need::nonnegative);
  }
  const auto exponent = store.literal_value(store.operands(term)[1]);
  if (!exponent) return on(0, Need::positive);
  if (*exponent != std::floor(*exponent)) return on(0, *exponent > 0 ? Need::nonnegative : Need::positive);
  return *exponent < 0 ? std::optional(on(0, Need::nonzero)) : std::nullopt;
}

Ranges::Ranges(const term::Store& store, const Budget& budget)
    : store_(store), budget_(budget), dominance_(store, budget) {
  for (std::size_t tensor = 0; tensor < store.tensors().size(); ++tensor)
    tensors_.push_back(term::range_from(store, store.variable(tensor, 0), [](TermId) { return Interval{}; }));
}

Interval Ranges::range(TermId term) { return term.is_variable() ? known(term) : entry(term).range; }

bool Ranges::met(const Obligation& obligation) { return satisfies(store_, range(obligation.operand), obligation); }

bool Ranges::doubtful(TermId term) { return term.has(TermId::kPartial) && entry(term).doubtful; }

const Ranges::Entry& Ranges::entry(TermId node) {
  if (entries_.size() < store_.size()) entries_.resize(store_.size());
  const auto finish = [&](TermId term) {
    budget_.poll();
    Entry made{.known = true};
    made.range = term::range_from(store_, term, [&](TermId operand) { return known(operand); });
    if (term.has(TermId::kPartial)) {
      if (const Op op = store_.op(term); op == Op::multiply || op == Op::divide)
        made.range = meet(made.range, dominance_.range(term));
      const auto own = obligation_of(store_, term);
      made.doubtful = own && !satisfies(store_, known(own->operand), *own);
      term::for_each_node_operand(store_, term,
                                  [&](TermId operand) { made.doubtful |= entries_[operand.index()].doubtful; });
    }
    entries_[term.index()] = made;
  };
  term::walk(
      store_, node, [&](TermId term) { return entries_[term.index()].known; }, finish);
  return entries_[node.index()];
}

Interval Ranges::known(TermId term) const {
  return term.is_variable() ? tensors_[store_.tensor_index(term.stream())] : entries_[term.index()].range;
}

}  // namespace kerneq::prove
