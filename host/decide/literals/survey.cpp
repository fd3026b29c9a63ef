#include "decide/literals/survey.h"

#include <algorithm>
#include <set>

#include "decide/literals/jumps.h"
#include "term/table.h"
#include "term/walk.h"

namespace kerneq::literals {

using term::Op;
using term::TermId;

bool has_variable_operand(const term::Store& store, TermId term) {
  if (store.op(term) != Op::sum) return std::ranges::any_of(store.operands(term), &TermId::is_variable);
  return std::ranges::any_of(store.runs(term),
                             [](const term::Run& run) { return run.left.is_variable() || run.right.is_variable(); });
}

namespace {

bool is_guarded_exponential(const term::Store& store, TermId term) {
  if (store.op(term) != Op::select) return false;
  const term::Operands parts = store.operands(term);
  const Op other = store.op(parts[parts[1] == term::kZero ? 2 : 1]);
  return (parts[1] == term::kZero || parts[2] == term::kZero) && (other == Op::exp || other == Op::exp2);
}

}  // namespace

Survey survey(const term::Store& store, TermId root, const Budget& budget) {
  Survey found;
  enum class Seen : std::uint8_t { not_yet, closed, varying };
  term::Table<Seen> seen;
  std::set<TermId> largest;
  const auto note_closed = [&](TermId term) {
    const bool number = term.sort() == term::Sort::real && !term.has(TermId::kNonFinite);
    if (number && seen[term] == Seen::closed && store.op(term) != Op::constant) largest.insert(term);
  };
  const auto finish = [&](TermId term) {
    budget.poll();
    const Op op = store.op(term);
    bool closed = op != Op::carried && !has_variable_operand(store, term);
    bool has_closed = false;
    term::for_each_node_operand(store, term, [&](TermId operand) {
      closed &= seen[operand] == Seen::closed;
      has_closed |= seen[operand] == Seen::closed;
    });
    seen.entry(term) = closed ? Seen::closed : Seen::varying;
    if (has_closed && !closed) term::for_each_node_operand(store, term, note_closed);
    if (op == Op::constant && store.literal_value(term) && !term.has(TermId::kNonFinite) && term != term::kZero &&
        term != term::kOne) {
      found.literals.push_back(term);
    }
    if (op == Op::pow && store.literal_value(store.operands(term)[0]) > 0) found.bases.insert(store.operands(term)[0]);
    found.guarded_exponentials += is_guarded_exponential(store, term) ? 1 : 0;
    found.jumps |= may_jump(op);
    found.base_two |= op == Op::exp2 || op == Op::log2;
    found.angles |= op == Op::asin || op == Op::acos || op == Op::atan;
  };
  term::walk(
      store, root, [&](TermId term) { return seen.contains(term); }, finish);
  if (!root.is_variable()) note_closed(root);
  found.closed.assign(largest.begin(), largest.end());
  found.very_negative =
      std::ranges::any_of(found.literals, [&](TermId term) { return *store.literal_value(term) <= kMaskLimit; });
  return found;
}

std::vector<Literal> inexact_literals(const term::Store& store, const Survey& side, const Survey& other) {
  std::set<Literal> seen;
  for (const TermId term : other.literals) seen.insert(Literal::of(store, term));
  std::vector<Literal> result;
  for (const TermId term : side.literals) {
    const Literal literal = Literal::of(store, term);
    if (!literal.is_exact() && seen.insert(literal).second) result.push_back(literal);
  }
  return result;
}

}  // namespace kerneq::literals
