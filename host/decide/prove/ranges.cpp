#include "decide/prove/ranges.h"

#include <algorithm>
#include <cmath>

#include "base/microscaling.h"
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

/// An end that has moved goes on to zero or to infinity, so a range can grow only a few times.
Interval widened(const Interval& before, Interval after) {
  if (after.low < before.low) after.low = after.low >= 0 ? 0 : Interval{}.low;
  if (after.high > before.high) after.high = after.high <= 0 ? 0 : Interval{}.high;
  return after;
}

}  // namespace

std::optional<Obligation> obligation_of(const term::Store& store, TermId term) {
  if (!term.has(TermId::kPartial)) return std::nullopt;
  const auto on = [&](std::size_t operand, Need need) { return Obligation{term, store.operands(term)[operand], need}; };
  const Op op = store.op(term);
  if (!term::operator_of(op).is_partial) return std::nullopt;
  if (op == Op::divide) return on(1, Need::nonzero);
  if (op == Op::from_bits)
    return is_sub_byte(store.format(term)) ? std::nullopt : std::optional(on(0, Need::finite_encoding));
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
  if (entries_.size() < store_.size()) note_new_nodes();
  std::vector<TermId> found;
  explore(node, found);
  if (!found.empty()) find_invariants(std::move(found));
  return entries_[node.index()];
}

void Ranges::note_new_nodes() {
  const auto first = static_cast<std::uint32_t>(entries_.size());
  entries_.resize(store_.size());
  for (std::uint32_t i = first; store_.has_made(Op::carried) && i < store_.size(); ++i) {
    const TermId link = TermId::node(term::Sort::real, i);
    if (store_.op(link) != Op::pair) continue;
    const TermId carried = store_.left(link);
    const TermId values = store_.right(link);
    if (store_.op(carried) != Op::carried || store_.op(values) != Op::pair) continue;
    recurrences_[carried].push_back({carried, store_.left(values), store_.right(values)});
    if (entries_[carried.index()].known) std::ranges::fill(entries_, Entry{});
  }
}

void Ranges::explore(TermId root, std::vector<TermId>& found) {
  const auto finish = [&](TermId term) {
    if (const auto own = recurrences_.find(term); own != recurrences_.end()) {
      for (const term::Recurrence& recurrence : own->second) explore(recurrence.initial, found);
      entries_[term.index()] = from_recurrences(term, false);
    } else {
      entries_[term.index()] = from_operands(term);
    }
    if (!recurrences_.empty()) found.push_back(term);
  };
  term::walk(
      store_, root, [&](TermId term) { return entries_[term.index()].known; }, finish);
}

// Cousot's iteration with widening. It ends when each carried range holds its initial value and its next one, so by
// induction every turn's.
void Ranges::find_invariants(std::vector<TermId> found) {
  std::vector<TermId> carried;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const auto own = recurrences_.find(found[i]);
    if (own == recurrences_.end()) continue;
    carried.push_back(found[i]);
    for (const term::Recurrence& recurrence : own->second) explore(recurrence.next, found);
  }
  const auto is_invariant = [&](TermId term) {
    const Entry& now = entries_[term.index()];
    const Entry next = from_recurrences(term, true);
    return next.range.is_within(now.range) && (now.doubtful || !next.doubtful);
  };
  constexpr unsigned kRoundsBeforeWidening = 1;
  for (unsigned round = 0; !std::ranges::all_of(carried, is_invariant); ++round) {
    for (const TermId term : found) {
      Entry& now = entries_[term.index()];
      if (!recurrences_.contains(term)) {
        now = from_operands(term);
        continue;
      }
      const Entry next = from_recurrences(term, true);
      const Interval both = hull(now.range, next.range);
      now = {round < kRoundsBeforeWidening ? both : widened(now.range, both), true, now.doubtful || next.doubtful};
    }
  }
}

Ranges::Entry Ranges::from_operands(TermId node) {
  budget_.poll();
  const Op op = store_.op(node);
  // There is at least one turn.
  const Interval range = op == Op::loop
                             ? known(term::recurrences_of(store_, node).front().next)
                             : term::range_from(store_, node, [&](TermId operand) { return known(operand); });
  Entry made{range, true};
  if (!node.has(TermId::kPartial)) return made;
  if (op == Op::multiply || op == Op::divide) made.range = meet(made.range, dominance_.range(node));
  const auto own = obligation_of(store_, node);
  made.doubtful = op == Op::carried || (own && !satisfies(store_, known(own->operand), *own));
  term::for_each_node_operand(store_, node,
                              [&](TermId operand) { made.doubtful |= entries_[operand.index()].doubtful; });
  return made;
}

Ranges::Entry Ranges::from_recurrences(TermId carried, bool with_later_turns) const {
  const std::vector<term::Recurrence>& own = recurrences_.at(carried);
  Entry made{known(own.front().initial), true};
  for (const term::Recurrence& recurrence : own) {
    for (const TermId value : {recurrence.initial, with_later_turns ? recurrence.next : recurrence.initial}) {
      made.range = hull(made.range, known(value));
      made.doubtful |= !value.is_variable() && entries_[value.index()].doubtful;
    }
  }
  return made;
}

Interval Ranges::known(TermId term) const {
  return term.is_variable() ? tensors_[store_.tensor_index(term.stream())] : entries_[term.index()].range;
}

}  // namespace kerneq::prove
