#include "decide/smt/translation.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "base/microscaling.h"
#include "term/evaluate.h"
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

struct Translation::Formulas {
  Translation& translation;
  TermId term;
  Facts& facts = translation.facts_;
  term::Operands parts = translation.store_.operands(term);

  using In = const Meaning&;
  In operator[](std::size_t i) const { return translation[parts[i]]; }
  static z3::expr lost(In x, In y) { return smt::either(x.lost, y.lost); }
  [[nodiscard]] Meaning sure(const z3::expr& value) const { return translation.sure(value); }
  /// For an operation that can make something finite of a lost operand.
  Meaning recovering(In x, In y, const z3::expr& value) { return translation.unless_lost(lost(x, y), sure(value)); }

  Meaning leaf() { return translation.constant(term); }
  Meaning meaningless() { return translation.free(term); }
  static Meaning select(In condition, In x, In y) {
    return {z3::ite(condition.value, x.value, y.value),
            z3::eq(x.lost, y.lost) ? y.lost : z3::ite(condition.value, x.lost, y.lost)};
  }
  Meaning element() { return translation.lookup(term); }

  static Meaning add(In x, In y) { return {x.value + y.value, lost(x, y)}; }
  static Meaning subtract(In x, In y) { return {x.value - y.value, lost(x, y)}; }
  Meaning multiply(In x, In y) { return {facts.product(x.value, y.value), lost(x, y)}; }
  Meaning divide(In x, In y) { return translation.divide(x, y); }
  static Meaning negate(In x) { return {-x.value, x.lost}; }
  Meaning sum() { return translation.sum(term); }
  Meaning max(In x, In y) { return recovering(x, y, translation.extremum(term, x, y)); }
  Meaning min(In x, In y) { return recovering(x, y, translation.extremum(term, x, y)); }
  Meaning power(In x, In y) {
    return translation.unless_lost(lost(x, y), translation.power(x, y, translation.store_.literal_value(parts[1])));
  }
  Meaning function(Op op, In x) {
    if (op == Op::abs) return {z3::ite(x.value < 0, -x.value, x.value), x.lost};
    const term::Operator& row = term::operator_of(op);
    const z3::expr outside = row.is_partial ? !facts.is_in_domain(op, x.value) : facts.context().bool_val(false);
    const z3::expr value = facts.function(op, x.value);
    if (std::isfinite(row.function.at_minus_infinity.value) || std::isfinite(row.function.at_plus_infinity.value))
      return translation.unless_lost(x.lost, {value, outside});
    return {value, smt::either(x.lost, outside)};
  }
  Meaning round(In x, term::Stamp stamp) {
    auto& ranges = translation.ranges_;
    if (!ranges) ranges.emplace(translation.store_, translation.budget_);
    return {facts.round(x.value, stamp, ranges->doubtful(term) ? prove::Interval{} : ranges->range(term)), x.lost};
  }

  Meaning from_integer(In x, unsigned width, bool is_signed) {
    const Integer integer = translation.as_integer(parts[0]);
    return sure(is_signed || integer.least >= 0 ? integer.value : translation.weigh_bits(x.value, width, false));
  }
  z3::expr recoded(In x, Type format) {
    return facts.opaque(translation.store_.op(term), static_cast<unsigned>(format), {x.value},
                        translation.sort_of(term));
  }
  Meaning from_bits(In x, Type format) {
    if (is_sub_byte(format)) {
      z3::expr value = facts.number(0);
      for (std::uint64_t bits = 1; bits <= low_mask(encoded_bits(format)); ++bits)
        value = z3::ite(x.value == static_cast<int>(bits), facts.number(decode(format, bits)), value);
      return sure(value);
    }
    if (format == kUe8m0) return {recoded(x, format), ~x.value == 0};
    // The bits that are all set in an encoding that is not finite.
    const z3::expr exponent = x.value.extract(bit_size(format) - 2, has_infinity(format) ? precision(format) - 1 : 0);
    return {recoded(x, format), ~exponent == 0};
  }
  Meaning to_integer(In x, unsigned /*width*/, bool /*is_signed*/) {
    return recovering(x, x, translation.to_integer(term, x.value));
  }
  Meaning to_bits(In x, Type format) { return recovering(x, x, recoded(x, format)); }
  Meaning word(Op /*op*/, In x, In y) { return sure(translation.on_words(term, x.value, y.value)); }

  Meaning negation(In a) { return sure(!a.value); }
  Meaning both(In a, In b) { return sure(a.value && b.value); }
  Meaning either(In a, In b) { return sure(a.value || b.value); }
  Meaning compare_reals(Op op, In x, In y) {
    const term::Operator& relation = term::operator_of(op);
    if (relation.holds(-1) != relation.holds(1))
      return recovering(x, y, relation.holds(0) ? x.value <= y.value : x.value < y.value);
    return recovering(x, y, relation.holds(0) ? x.value == y.value : x.value != y.value);
  }
  Meaning compare_words(Op op, In x, In y) {
    const z3::expr of_bits = translation.on_words(term, x.value, y.value);
    return sure(translation.votes_.compare(op, parts[0], parts[1]).value_or(of_bits));
  }
};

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
  // Variables are declared in the order of the operands, whatever order the compiler gives to arguments.
  if (store_.op(term) != Op::element) {
    for (const TermId operand : store_.operands(term)) static_cast<void>((*this)[operand]);
  }
  return term::evaluate(store_, term, Formulas{*this, term});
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
