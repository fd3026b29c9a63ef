// The rules for connectives and selects. A select is (x ? y : z).
#include "term/extended.h"
#include "term/rules.h"

namespace kerneq::term {
namespace {

bool are_opposite(const Store& store, TermId p, TermId q) {
  return (store.op(p) == Op::logical_not && store.left(p) == q) ||
         (store.op(q) == Op::logical_not && store.left(q) == p);
}

// match:  not true, not false, or not not p
Rewritten known_negation(Store& store, const Application& a) {
  if (a.x == kTrue || a.x == kFalse) return truth(a.x == kFalse);
  return store.op(a.x) == Op::logical_not ? Rewritten(store.left(a.x)) : std::nullopt;
}

// match:  p and false, p and true, p and p, or p and not p; `or` likewise
Rewritten trivial_connective(Store& store, const Application& a) {
  const TermId absorbing = truth(a.op == Op::logical_or);
  const TermId neutral = truth(a.op == Op::logical_and);
  if (a.x == absorbing || a.y == absorbing) return absorbing;
  if (a.x == neutral || a.x == a.y) return a.y;
  if (a.y == neutral) return a.x;
  return are_opposite(store, a.x, a.y) ? Rewritten(absorbing) : std::nullopt;
}

// match:  p and (p and q), p and (p or q), p and (not p and q), or p and (not p or q); `or` likewise
// result: p and q, p, false, or p and q
Rewritten absorption(Store& store, const Application& a) {
  for (const auto& [part, whole] : {std::pair{a.x, a.y}, {a.y, a.x}}) {
    const Op inner = store.op(whole);
    if (inner != Op::logical_and && inner != Op::logical_or) continue;
    const Operands in = store.operands(whole);
    for (const auto& [near, far] : {std::pair{in[0], in[1]}, {in[1], in[0]}}) {
      if (near == part) return inner == a.op ? whole : part;
      if (!are_opposite(store, near, part)) continue;
      return inner == a.op ? truth(a.op == Op::logical_or) : store.as_is(store.in_order({a.op, part, far}));
    }
  }
  return std::nullopt;
}

// match:  true ? y : z, false ? y : z, or x ? y : y
Rewritten known_choice(Store& /*store*/, const Application& a) {
  if (a.x == kTrue || a.y == a.z) return a.y;
  return a.x == kFalse ? Rewritten(a.z) : std::nullopt;
}

// match:  not p ? y : z
// result: p ? z : y
Rewritten negated_choice(Store& store, const Application& a) {
  return store.op(a.x) == Op::logical_not ? Rewritten(store.select(store.left(a.x), a.z, a.y)) : std::nullopt;
}

// match:  a select with an infinity or NaN among its arms
// result: the same, with those arms outermost
Rewritten choice_of_non_finite(Store& store, const Application& a) {
  if (!a.y.has(TermId::kNonFinite) && !a.z.has(TermId::kNonFinite)) return std::nullopt;
  return extended_select(store, a.x, a.y, a.z);
}

// match:  a choice between truth values, of which one is a constant or the condition
// result: a connective
Rewritten choice_of_truths(Store& store, const Application& a) {
  if (a.y == kTrue || a.y == a.x) return store.either(a.x, a.z);
  if (a.z == kFalse || a.z == a.x) return store.both(a.x, a.y);
  if (a.y == kFalse) return store.both(store.negation(a.x), a.z);
  return a.z == kTrue ? Rewritten(store.either(store.negation(a.x), a.y)) : std::nullopt;
}

// match:  x ? bits(y) : bits(z)
// result: bits(x ? y : z)
Rewritten choice_of_encodings(Store& store, const Application& a) {
  if (store.op(a.y) != Op::to_bits || store.op(a.z) != Op::to_bits || store.format(a.y) != store.format(a.z))
    return std::nullopt;
  return store.to_bits(store.select(a.x, store.left(a.y), store.left(a.z)), store.format(a.y));
}

// match:  a choice of words, of which one is packed floats
// result: a choice for each field, which keeps the floats apart
Rewritten choice_by_fields(Store& store, const Application& a) {
  const auto packs_floats = [&](TermId word) {
    return store.op(word) == Op::concat &&
           (store.op(store.left(word)) == Op::to_bits || store.op(store.right(word)) == Op::to_bits);
  };
  if (!packs_floats(a.y) && !packs_floats(a.z)) return std::nullopt;
  const unsigned low = store.width(store.right(packs_floats(a.y) ? a.y : a.z));
  const auto field = [&](unsigned first, unsigned bits) {
    const TermId chosen = store.extract(a.y, first, bits);
    return store.select(a.x, chosen, store.extract(a.z, first, bits));
  };
  const TermId high = field(low, store.width(a.y) - low);
  return store.make(Op::concat, high, field(0, low));
}

// match:  two nested selects with one condition, or among constants of which they share one
// result: one select
Rewritten merge_selects(Store& store, const Application& a) {
  if (store.op(a.z) == Op::select) {
    const Operands inner = store.operands(a.z);
    if (inner[0] == a.x) return store.select(a.x, a.y, inner[2]);
    if (store.constant_arms(a.z) == 2 && (inner[1] == a.y || inner[2] == a.y)) {
      const bool first = inner[1] == a.y;
      return store.select(store.either(a.x, first ? inner[0] : store.negation(inner[0])), a.y, inner[first ? 2 : 1]);
    }
  }
  if (store.op(a.y) == Op::select) {
    const Operands inner = store.operands(a.y);
    if (inner[0] == a.x) return store.select(a.x, inner[1], a.z);
    if (store.constant_arms(a.y) == 2 && (inner[1] == a.z || inner[2] == a.z)) {
      const bool first = inner[2] == a.z;
      return store.select(store.both(a.x, first ? inner[0] : store.negation(inner[0])), inner[first ? 1 : 2], a.z);
    }
  }
  return std::nullopt;
}

}  // namespace

std::vector<Rule> logic_rules() {
  using enum Op;
  return {
      {"known-negation", {logical_not}, known_negation},
      {"trivial-connective", {logical_and, logical_or}, trivial_connective},
      {"absorption", {logical_and, logical_or}, absorption},
      {"known-choice", {select}, known_choice},
      {"negated-choice", {select}, negated_choice},
      {"choice-of-non-finite", {select}, choice_of_non_finite},
      {"choice-of-truths", {select}, choice_of_truths},
      {"choice-of-encodings", {select}, choice_of_encodings},
      {"choice-by-fields", {select}, choice_by_fields},
      {"merge-selects", {select}, merge_selects},
  };
}

}  // namespace kerneq::term
