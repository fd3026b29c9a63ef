#include "term/marks.h"

#include <absl/container/flat_hash_set.h>

#include "term/rebuild.h"
#include "term/walk.h"

namespace kerneq::term {

Marks::Parts Marks::known(TermId term) const {
  return term.has(TermId::kMarked) ? parts_.find(term)->second : Parts{kFalse, term};
}

Marks::Parts Marks::separate(TermId term) {
  const auto is_done = [&](TermId node) { return !node.has(TermId::kMarked) || parts_.contains(node); };
  walk(store_, term, is_done, [&](TermId node) { parts_.emplace(node, combine(node)); });
  return known(term);
}

Marks::Parts Marks::combine_select(TermId term) {
  const Operands operands = store_.operands(term);
  const Parts condition = known(operands[0]);
  const Parts then = known(operands[1]);
  const Parts otherwise = known(operands[2]);
  const TermId reached =
      store_.either(condition.reached, store_.select(condition.clean, then.reached, otherwise.reached));
  if (then.reached == kTrue) return {reached, otherwise.clean};
  if (otherwise.reached == kTrue) return {reached, then.clean};
  return {reached, store_.select(condition.clean, then.clean, otherwise.clean)};
}

Marks::Parts Marks::combine(TermId term) {
  const Op op = store_.op(term);
  if (op == Op::select) return combine_select(term);
  if (op == Op::mark) {
    const TermId reached = !filter_ || filter_(store_.cause(term)) ? kTrue : kFalse;
    if (term.sort() == Sort::word) return {reached, store_.word(store_.width(term), 0)};
    return {reached, term.sort() == Sort::real ? kOne : kFalse};
  }

  std::vector<TermId> operands = all_operands(store_, term);
  TermId reached = kFalse;
  if (op == Op::logical_and || op == Op::logical_or) {
    // An unmarked operand that settles the connective selects the other one away.
    const Parts a = known(operands[0]);
    const Parts b = known(operands[1]);
    const auto exposed = [&](const Parts& one, const Parts& other) {
      const TermId open = op == Op::logical_and ? other.clean : store_.negation(other.clean);
      return store_.both(one.reached, store_.either(other.reached, open));
    };
    reached = exposed(a, b);
    reached = store_.either(reached, exposed(b, a));
  } else {
    for (const TermId operand : operands) reached = store_.either(reached, known(operand).reached);
  }
  for (TermId& operand : operands) operand = known(operand).clean;
  return {reached, store_.remake(store_, term, operands)};
}

TermId Marks::may_differ(TermId a, TermId b) {
  if (a == b) return kFalse;
  const Parts x = separate(a);
  const Parts y = separate(b);
  const TermId marked = store_.either(x.reached, y.reached);
  if (marked == kTrue) return marked;
  return store_.either(marked, a.sort() == Sort::real ? store_.make(Op::differs, x.clean, y.clean)
                                                      : store_.negation(store_.make(Op::word_equal, x.clean, y.clean)));
}

std::vector<std::uint64_t> causes_in(const Store& store, TermId term) {
  std::vector<std::uint64_t> causes;
  absl::flat_hash_set<std::uint64_t> listed;
  absl::flat_hash_set<TermId> seen;
  const auto is_done = [&](TermId node) { return !node.has(TermId::kMarked) || seen.contains(node); };
  walk(store, term, is_done, [&](TermId node) {
    seen.insert(node);
    if (store.op(node) == Op::mark && listed.insert(store.cause(node)).second) causes.push_back(store.cause(node));
  });
  return causes;
}

}  // namespace kerneq::term
