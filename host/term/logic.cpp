// Simplifies connectives and selects.
#include "term/extended.h"
#include "term/store.h"

namespace kerneq::term {

unsigned Store::constant_arms(TermId term) const { return term.is_variable() ? 0 : nodes_[term].arms; }

TermId Store::connective(Op op, TermId a, TermId b) {
  const bool is_and = op == Op::logical_and;
  const TermId absorbing = is_and ? kFalse : kTrue;
  const TermId neutral = is_and ? kTrue : kFalse;
  if (a == absorbing || b == absorbing) return absorbing;
  if (a == neutral || a == b) return b;
  if (b == neutral) return a;

  const auto opposite = [&](TermId p, TermId q) {
    return (this->op(p) == Op::logical_not && left(p) == q) || (this->op(q) == Op::logical_not && left(q) == p);
  };
  if (opposite(a, b)) return absorbing;
  for (const auto& [part, whole] : {std::pair{a, b}, {b, a}}) {
    const Op inner = this->op(whole);
    if (inner != Op::logical_and && inner != Op::logical_or) continue;
    for (const auto& [near, far] : {std::pair{left(whole), right(whole)}, {right(whole), left(whole)}}) {
      if (near == part) return inner == op ? whole : part;
      if (opposite(near, part))
        return inner == op ? absorbing : intern(op, Sort::truth, std::min(part, far), std::max(part, far));
    }
  }
  return intern(op, Sort::truth, std::min(a, b), std::max(a, b));
}

/// Two nested selects that share an arm are one.
std::optional<TermId> Store::merge_selects(TermId condition, TermId then, TermId otherwise) {
  if (op(otherwise) == Op::select) {
    const Operands inner = operands(otherwise);
    if (inner[0] == condition) return select(condition, then, inner[2]);
    if (constant_arms(otherwise) == 2 && (inner[1] == then || inner[2] == then)) {
      const bool first = inner[1] == then;
      return select(either(condition, first ? inner[0] : negation(inner[0])), then, inner[first ? 2 : 1]);
    }
  }
  if (op(then) == Op::select) {
    const Operands inner = operands(then);
    if (inner[0] == condition) return select(condition, inner[1], otherwise);
    if (constant_arms(then) == 2 && (inner[1] == otherwise || inner[2] == otherwise)) {
      const bool first = inner[2] == otherwise;
      return select(both(condition, first ? inner[0] : negation(inner[0])), inner[first ? 1 : 2], otherwise);
    }
  }
  return std::nullopt;
}

TermId Store::select(TermId condition, TermId then, TermId otherwise) {
  if (condition == kTrue || then == otherwise) return then;
  if (condition == kFalse) return otherwise;
  if (op(condition) == Op::logical_not) return select(left(condition), otherwise, then);
  if (op(then) == Op::rounded || op(otherwise) == Op::rounded) return select(condition, exact(then), exact(otherwise));
  if (then.has(TermId::kNonFinite) || otherwise.has(TermId::kNonFinite)) {
    return extended_select(*this, condition, then, otherwise);
  }
  if (then.sort() == Sort::truth) {
    if (then == kTrue || then == condition) return either(condition, otherwise);
    if (otherwise == kFalse || otherwise == condition) return both(condition, then);
    if (then == kFalse) return both(negation(condition), otherwise);
    if (otherwise == kTrue) return either(negation(condition), then);
  }
  if (op(then) == Op::to_bits && op(otherwise) == Op::to_bits && format(then) == format(otherwise)) {
    return to_bits(select(condition, left(then), left(otherwise)), format(then));
  }
  // Selecting field by field keeps packed floats apart.
  const auto split_at = [&](TermId word) { return op(word) == Op::concat ? width(right(word)) : 0; };
  const auto packs_floats = [&](TermId word) {
    return op(word) == Op::concat && (op(left(word)) == Op::to_bits || op(right(word)) == Op::to_bits);
  };
  if (packs_floats(then) || packs_floats(otherwise)) {
    const unsigned low = packs_floats(then) ? split_at(then) : split_at(otherwise);
    const auto field = [&](unsigned first, unsigned bits) {
      const TermId chosen = extract(then, first, bits);
      return select(condition, chosen, extract(otherwise, first, bits));
    };
    const TermId high = field(low, width(then) - low);
    return concat(high, field(0, low));
  }
  if (const auto merged = merge_selects(condition, then, otherwise)) return *merged;
  return intern_select(condition, then, otherwise);
}

}  // namespace kerneq::term
