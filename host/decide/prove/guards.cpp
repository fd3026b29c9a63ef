#include "decide/prove/guards.h"

#include <algorithm>

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

TermId without_positive_scale(const term::Store& store, TermId real) {
  const auto is_positive = [&](TermId factor) { return store.literal_value(factor) > 0.0; };
  while (store.op(real) == Op::multiply || store.op(real) == Op::divide) {
    const term::Operands in = store.operands(real);
    if (!is_positive(in[1]) && (store.op(real) == Op::divide || !is_positive(in[0]))) break;
    real = in[is_positive(in[1]) ? 0 : 1];
  }
  return real;
}

/// Whether the select only spares an operation where that changes nothing.
bool is_shortcut(term::Store& store, TermId select) {
  const term::Operands parts = store.operands(select);
  const Op spared = store.op(parts[2]);
  if (store.op(parts[0]) != Op::equal || (spared != Op::multiply && spared != Op::add)) return false;
  const term::Operands sides = store.operands(parts[0]);
  const std::size_t fixed = store.literal_value(sides[0]) ? 0 : 1;
  term::Operands given = store.operands(parts[2]);
  std::ranges::replace(given, sides[1 - fixed], sides[fixed]);
  return !select.has(TermId::kNonFinite) && store.remake(store, parts[2], given) == parts[1];
}

}  // namespace

std::optional<TermId> Guards::tested_by(TermId comparison) {
  const Op op = store_.op(comparison);
  if (op != Op::equal && op != Op::less && op != Op::less_equal) return std::nullopt;
  const term::Operands sides = store_.operands(comparison);
  const std::size_t zero = op == Op::less || (op == Op::equal && sides[0] == term::kZero) ? 0 : 1;
  if (sides[zero] != term::kZero || sides[1 - zero].has(TermId::kNonFinite)) return std::nullopt;
  const TermId largest = without_positive_scale(store_, sides[1 - zero]);
  return store_.op(largest) == Op::max && dominance_.dominates_any(largest) ? std::optional(largest) : std::nullopt;
}

TermId Guards::hoisted(TermId term) {
  const term::Operands operands = store_.operands(term);
  for (const TermId choice : operands) {
    if (store_.op(choice) != Op::select) continue;
    const TermId is_zero = store_.operands(choice)[0];
    const std::optional<TermId> largest = tested_by(is_zero);
    if (!largest || store_.op(is_zero) != Op::equal) continue;
    term::Operands then = operands;
    term::Operands otherwise = operands;
    for (std::size_t i = 0; i < operands.size(); ++i) {
      if (store_.op(operands[i]) == Op::select && store_.operands(operands[i])[0] == is_zero) {
        then[i] = store_.operands(operands[i])[1];
        otherwise[i] = store_.operands(operands[i])[2];
      }
      if (dominance_.dominates(*largest, then[i])) then[i] = term::kZero;
    }
    const TermId at_zero = store_.remake(store_, term, then);
    if (at_zero.has(TermId::kNonFinite)) continue;
    return store_.select(is_zero, at_zero, store_.remake(store_, term, otherwise));
  }
  return term;
}

TermId Guards::rewritten(TermId term) {
  if (const auto largest = tested_by(term)) {
    const TermId is_zero = store_.make(Op::equal, *largest, term::kZero);
    return store_.op(term) == Op::less ? store_.negation(is_zero) : is_zero;
  }
  if (store_.op(term) == Op::max && !term.has(TermId::kNonFinite)) {
    // A maximum that starts at 0, or takes in masked lanes, is the same without them.
    const term::Operands in = store_.operands(term);
    const TermId other = in[in[0] == term::kZero ? 1 : 0];
    if ((in[0] == term::kZero || in[1] == term::kZero) && dominance_.dominates_any(other)) return other;
  }
  switch (store_.op(term)) {
    case Op::select: return is_shortcut(store_, term) ? store_.operands(term)[2] : term;
    case Op::multiply:
    case Op::divide:
    case Op::max:
    case Op::min:
    case Op::rint:
    case Op::floor:
    case Op::to_signed:
    case Op::to_unsigned:
    case Op::extract:
    case Op::sign_extend: return term.has(TermId::kNonFinite) ? term : hoisted(term);
    default: return term;
  }
}

}  // namespace kerneq::prove
