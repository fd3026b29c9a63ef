#include "decide/literals/folding.h"

#include <algorithm>
#include <cmath>

#include "base/types.h"
#include "decide/exact/evaluator.h"
#include "decide/literals/survey.h"
#include "decide/prove/substitution.h"
#include "term/walk.h"

namespace kerneq::literals {

using term::Op;
using term::TermId;

std::vector<TermId> Folding::literals_for(TermId term) {
  if (term.is_variable() || store_.op(term) == Op::constant) return {};
  term::walk(
      store_, term, [&](TermId node) { return folded_.contains(node); },
      [&](TermId node) { folded_.emplace(node, fold(node)); });
  const Folded& found = folded_.at(term);
  return found ? std::vector(found->begin(), found->end()) : std::vector<TermId>{};
}

Folding::Folded Folding::fold(TermId term) {
  budget_.poll();
  if (term.sort() != term::Sort::real || term.has(TermId::kNonFinite)) return std::nullopt;
  if (store_.op(term) == Op::carried || store_.op(term) == Op::pair) return std::nullopt;
  if (store_.op(term) == Op::constant) return std::array{term, term};
  bool is_closed = !has_variable_operand(store_, term);
  term::for_each_node_operand(store_, term, [&](TermId operand) { is_closed &= folded_.at(operand).has_value(); });
  if (!is_closed) return std::nullopt;
  const std::array both{fold(term, false), fold(term, true)};
  return both[0].has(TermId::kNonFinite) || both[1].has(TermId::kNonFinite) ? std::nullopt : Folded(both);
}

TermId Folding::fold(TermId term, bool fused) {
  const auto literal = [&](TermId operand) { return folded_.at(operand).value()[fused ? 1 : 0]; };
  std::optional<Type> widest;
  term::for_each_node_operand(store_, term, [&](TermId operand) {
    // 0 and 1 have no format.
    const TermId value = literal(operand);
    if (value != term::kZero && value != term::kOne &&
        (!widest || precision(store_.format(value)) > precision(*widest)))
      widest = store_.format(value);
  });
  const Type format = widest.value_or(Type::f32);
  if (fused || store_.op(term) != Op::sum) return rounded(prove::with_operands(store_, term, literal), format);
  TermId total = term::kZero;
  // Making terms may move the store's runs.
  for (const term::Run& run : std::vector(store_.runs(term).begin(), store_.runs(term).end())) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const TermId product = store_.make(Op::multiply, literal(run.left_at(i)), literal(run.right_at(i)));
      total = rounded(store_.make(Op::add, total, rounded(product, format)), format);
    }
  }
  return total;
}

TermId Folding::rounded(TermId operation, Type format) {
  const Number value = round_to(format, exact::evaluate(store_, operation, {}, budget_).approximate());
  return store_.literal(format, static_cast<double>(value));
}

}  // namespace kerneq::literals
