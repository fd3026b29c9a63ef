#include "decide/smt/translation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "term/ops.h"
#include "term/round.h"
#include "term/walk.h"

namespace kerneq::smt {
namespace {

using term::Op;
using term::Sort;
using term::TermId;

z3::expr either(const z3::expr& a, const z3::expr& b) {
  if (a.is_false()) return b;
  return b.is_false() || z3::eq(a, b) ? a : a || b;
}

}  // namespace

Translation::Translation(Facts& facts, const term::Store& store, std::span<const TermId> cuts, Cuts kind,
                         const Budget& budget)
    : facts_(facts), store_(store), budget_(budget), kind_(kind), votes_(facts, store) {
  for (const TermId cut : cuts) {
    if (!cut.is_variable() && !cut.has(TermId::kNonFinite) && store.op(cut) != Op::constant) cuts_.insert(cut);
  }
}

bool Translation::add(TermId root, std::size_t most_terms) {
  const auto is_done = [&](TermId term) { return terms_ > most_terms || is_cut(term) || meanings_.contains(term); };
  term::walk(store_, root, is_done, [&](TermId term) {
    budget_.poll();
    ++terms_;
    if (store_.op(term) == Op::sum) {
      for (const term::Run& run : store_.runs(term)) terms_ += run.count;
    }
    if (terms_ > most_terms) return;
    Meaning meaning = translate(term);
    if (term.sort() == Sort::word) {
      const bool selects = store_.op(term) == Op::select;
      const auto condition = selects ? std::optional((*this)[store_.operands(term).front()].value) : std::nullopt;
      meaning = sure(votes_.restate(term, meaning.value, condition));
    }
    meanings_.emplace(term, meaning);
  });
  return terms_ <= most_terms;
}

const Meaning& Translation::operator[](TermId term) {
  if (const auto known = meanings_.find(term); known != meanings_.end()) return known->second;
  if (!term.is_variable()) return meanings_.emplace(term, free(term)).first->second;
  variables_.push_back(term);
  const z3::expr value = facts_.element(store_.tensor(term));
  place(term, value, facts_.context().bv_val(term.offset(), 64));
  return meanings_.emplace(term, sure(value)).first->second;
}

/// Says which element an input is, if another could be the same one.
void Translation::place(TermId input, const z3::expr& value, const z3::expr& element) {
  if (const auto array = arrays_.find(store_.tensor_index(input)); array != arrays_.end())
    facts_.add(value == array->second(element));
}

Meaning Translation::lookup(TermId term) {
  z3::context& context = facts_.context();
  const term::Operands operands = store_.operands(term);
  const z3::expr element = (*this)[operands[1]].value + context.bv_val(operands[0].offset(), 64);
  if (const std::size_t tensor = store_.tensor_index(term); !arrays_.contains(tensor)) {
    arrays_.emplace(tensor,
                    context.function(fmt::format("tensor{}", tensor).c_str(), element.get_sort(), sort_of(term)));
    for (const TermId earlier : variables_) {
      if (store_.tensor_index(earlier) == tensor)
        place(earlier, meanings_.at(earlier).value, context.bv_val(earlier.offset(), 64));
    }
  }
  variables_.push_back(term);
  const z3::expr value = facts_.element(store_.tensor(term));
  place(term, value, element);
  return sure(value);
}

z3::sort Translation::sort_of(TermId term) const {
  if (term.sort() == Sort::word) return facts_.context().bv_sort(store_.width(term));
  return term.sort() == Sort::real ? facts_.context().real_sort() : facts_.context().bool_sort();
}

Meaning Translation::free(TermId term) {
  const z3::expr value = facts_.fresh(sort_of(term));
  const bool is_sure = is_cut(term) && (kind_ == Cuts::finite || !term.has(TermId::kFlags));
  if (is_sure || term.sort() != Sort::real) return sure(value);
  return {value, facts_.fresh(facts_.context().bool_sort())};
}

Meaning Translation::constant(TermId term) {
  if (term.sort() == Sort::truth) return sure(facts_.context().bool_val(term == term::kTrue));
  if (const auto bits = store_.word_value(term)) return sure(facts_.context().bv_val(*bits, store_.width(term)));
  const std::optional<double> literal = store_.literal_value(term);
  return literal && !term.has(TermId::kNonFinite) ? sure(facts_.number(*literal)) : free(term);
}

Meaning Translation::translate(TermId term) {
  const Op op = store_.op(term);
  if (op == Op::constant) return constant(term);
  if (op == Op::sum) return sum(term);
  if (op == Op::element) return lookup(term);
  if (op == Op::mark || op == Op::rounded) return free(term);
  const term::Operands operands = store_.operands(term);
  const Meaning& x = (*this)[operands.front()];
  const Meaning& y = (*this)[operands.back()];
  switch (op) {
    case Op::select: {
      const Meaning& then = (*this)[operands[1]];
      return {z3::ite(x.value, then.value, y.value),
              z3::eq(then.lost, y.lost) ? y.lost : z3::ite(x.value, then.lost, y.lost)};
    }
    case Op::logical_not: return sure(!x.value);
    case Op::logical_and: return sure(x.value && y.value);
    case Op::logical_or: return sure(x.value || y.value);
    default: return operands.front().sort() == Sort::word ? on_words(term, x.value, y.value) : on_reals(term, x, y);
  }
}

Meaning Translation::unless_lost(const z3::expr& lost, const Meaning& meaning) {
  if (lost.is_false()) return meaning;
  const z3::expr value = z3::ite(lost, facts_.fresh(meaning.value.get_sort()), meaning.value);
  if (!value.is_real()) return sure(value);
  return {value, z3::ite(lost, facts_.fresh(facts_.context().bool_sort()), meaning.lost)};
}

Meaning Translation::sum(TermId term) {
  z3::expr_vector products(facts_.context());
  z3::expr lost = facts_.context().bool_val(false);
  for (const term::Run& run : store_.runs(term)) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const Meaning& x = (*this)[run.left_at(i)];
      const Meaning& y = (*this)[run.right_at(i)];
      products.push_back(facts_.product(x.value, y.value));
      lost = either(lost, either(x.lost, y.lost));
    }
  }
  return {products.empty() ? facts_.number(0) : z3::sum(products), lost};
}

Meaning Translation::on_reals(TermId term, const Meaning& x, const Meaning& y) {
  const z3::expr lost = either(x.lost, y.lost);
  const auto recovering = [&](const z3::expr& value) { return unless_lost(lost, sure(value)); };
  const Op op = store_.op(term);
  if (term::is_function(op) && op != Op::abs) {
    const term::Function& function = term::function_of(op);
    const z3::expr outside =
        term::operator_of(op).is_partial ? !facts_.is_in_domain(op, x.value) : facts_.context().bool_val(false);
    const z3::expr value = facts_.function(op, x.value);
    if (std::isfinite(function.at_minus_infinity.value) || std::isfinite(function.at_plus_infinity.value))
      return unless_lost(lost, {value, outside});
    return {value, either(lost, outside)};
  }
  switch (op) {
    case Op::add: return {x.value + y.value, lost};
    case Op::subtract: return {x.value - y.value, lost};
    case Op::multiply: return {facts_.product(x.value, y.value), lost};
    case Op::divide: return divide(x, y);
    case Op::negate: return {-x.value, lost};
    case Op::abs: return {z3::ite(x.value < 0, -x.value, x.value), lost};
    case Op::max:
    case Op::min: return recovering(extremum(term, x, y));
    case Op::round: {
      if (!ranges_) ranges_.emplace(store_, budget_);
      const prove::Interval range = ranges_->doubtful(term) ? prove::Interval{} : ranges_->range(term);
      return {facts_.round(x.value, term::stamp_of_round(store_, term), range), lost};
    }
    case Op::pow: return unless_lost(lost, power(x, y, store_.literal_value(store_.operands(term).back())));
    case Op::to_signed:
    case Op::to_unsigned: return recovering(to_integer(term, x.value));
    case Op::to_bits:
      return recovering(facts_.opaque(op, static_cast<unsigned>(store_.format(term)), {x.value}, sort_of(term)));
    case Op::less: return recovering(x.value < y.value);
    case Op::less_equal: return recovering(x.value <= y.value);
    case Op::equal: return recovering(x.value == y.value);
    case Op::differs: return recovering(x.value != y.value);
    default: return free(term);
  }
}

Meaning Translation::divide(const Meaning& x, const Meaning& y) {
  if (y.value.is_numeral() && !z3::eq(y.value, facts_.number(0))) return {x.value / y.value, either(x.lost, y.lost)};
  const z3::expr quotient = facts_.product(x.value, facts_.function(Op::divide, y.value));
  return unless_lost(y.lost, {quotient, either(x.lost, y.value == 0)});
}

Meaning Translation::power(const Meaning& x, const Meaning& y, std::optional<double> exponent) {
  const z3::expr value = facts_.opaque(Op::pow, 0, {x.value, y.value}, facts_.context().real_sort());
  facts_.add(z3::implies(x.value > 0, value > 0));
  const z3::expr is_fraction = exponent ? facts_.context().bool_val(*exponent != std::floor(*exponent))
                                        : facts_.fresh(facts_.context().bool_sort());
  return {value, (x.value == 0 && y.value < 0) || (x.value < 0 && is_fraction)};
}

z3::expr Translation::extremum(TermId term, const Meaning& x, const Meaning& y) {
  // Z3 needs seconds to compare two orders of 64 arguments.
  constexpr std::size_t kMostExact = 16;
  constexpr std::size_t kMostListed = 1024;
  const Op op = store_.op(term);
  const auto arguments_of = [&](TermId operand) {
    const auto nest = arguments_.find(operand);
    return nest != arguments_.end() && store_.op(operand) == op ? nest->second : std::vector{operand};
  };
  std::vector<TermId> arguments;
  std::ranges::set_union(arguments_of(store_.operands(term).front()), arguments_of(store_.operands(term).back()),
                         std::back_inserter(arguments));
  if (arguments.size() < kMostListed) arguments_.emplace(term, arguments);
  const auto beats = [&](const z3::expr& a, const z3::expr& b) { return op == Op::max ? a >= b : a <= b; };
  if (arguments.size() <= kMostExact) return z3::ite(beats(x.value, y.value), x.value, y.value);

  z3::expr best = long_extrema_.try_emplace({op, std::move(arguments)}, facts_.fresh(sort_of(term))).first->second;
  facts_.add(either(x.lost, beats(best, x.value)) && either(y.lost, beats(best, y.value)));
  return best;
}

}  // namespace kerneq::smt
