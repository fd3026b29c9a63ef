#include "decide/prove/reader.h"

#include <algorithm>

#include "base/types.h"
#include "decide/prove/functions.h"
#include "decide/prove/maximum.h"
#include "decide/prove/sums.h"
#include "decide/prove/words.h"
#include "term/evaluate.h"
#include "term/walk.h"

namespace kerneq::prove {

using term::Op;
using term::Sort;
using term::TermId;

/// A truth value is the literal of its `Truth`.
struct Reader::Forms {
  Reader& reader;
  TermId term;
  const term::Store& store = reader.store_;
  Algebra& algebra = reader.algebra_;
  term::Operands parts = store.operands(term);
  /// Read in order, since the order in which atoms are made is the order of normal forms.
  absl::InlinedVector<Form, 3> operands = read_operands();

  absl::InlinedVector<Form, 3> read_operands() {
    absl::InlinedVector<Form, 3> forms;
    for (const TermId part : parts) {
      if (part.sort() != Sort::truth) {
        forms.push_back(reader.known(part));
      } else {
        forms.push_back(term.sort() == Sort::truth ? reader.known_truth(part).literal : Form{});
      }
    }
    return forms;
  }
  Form operator[](std::size_t i) const { return operands[i]; }

  Form leaf() {
    if (term.sort() == Sort::truth) return (term == term::kTrue ? kAlways : kNever).literal;
    if (const auto bits = store.word_value(term))
      return Form::constant(algebra.scalars().integer(sign_extend(*bits, store.width(term))));
    if (term.has(TermId::kNonFinite)) return reader.opaque(term, {});
    return Form::constant(algebra.scalars().number(store.literal_value(term).value()));
  }
  static Form meaningless() { throw GaveUp(); }
  Form select(Form condition, Form x, Form y) {
    if (term.sort() != Sort::truth) return reader.read_select(term);
    const Form first = both(condition, x);
    return either(first, both(negation(condition), y));
  }
  Form element() {
    operands[1] = reduced(algebra, operands[1], 64);
    return algebra.form(algebra.intern(Kind::application, operands, function_tag(Op::element),
                                       reader.tensors_[store.tensor_index(term)], term.sort() == Sort::word));
  }

  Form add(Form x, Form y) { return prove::add(algebra, x, y); }
  Form subtract(Form x, Form y) { return prove::subtract(algebra, x, y); }
  Form multiply(Form x, Form y) { return algebra.multiply(x, y); }
  Form divide(Form x, Form y) { return algebra.multiply(x, prove::power(algebra, y, Scalar(-1))); }
  Form negate(Form x) { return algebra.negate(x); }
  Form sum() { return reader.read_sum(term); }
  Form max(Form x, Form y) { return maximum(algebra, x, y); }
  Form min(Form x, Form y) { return minimum(algebra, x, y); }
  Form power(Form x, Form y) { return general_power(algebra, x, y); }
  Form function(Op op, Form x) { return apply(algebra, op, x); }
  Form round(Form x, term::Stamp stamp) { return prove::round(algebra, x, stamp); }

  Form from_integer(Form x, unsigned width, bool is_signed) { return word_value(algebra, x, width, is_signed); }
  Form from_bits(Form x, Type format) {
    const Form bits = reduced(algebra, x, store.width(parts[0]));
    const std::uint64_t tag = function_tag(Op::from_bits, 0, static_cast<unsigned>(format));
    return algebra.form(algebra.intern(Kind::application, {&bits, 1}, tag));
  }
  Form to_integer(Form /*x*/, unsigned /*width*/, bool /*is_signed*/) { return as_word(); }
  Form to_bits(Form /*x*/, Type /*format*/) { return as_word(); }
  Form word(Op /*op*/, Form /*x*/, Form /*y*/) { return as_word(); }
  Form as_word() { return apply_to_words(algebra, store, term, operands); }

  static Form negation(Form a) { return (!Truth{a}).literal; }
  Form both(Form a, Form b) { return prove::both(algebra, {a}, {b}).literal; }
  Form either(Form a, Form b) { return prove::either(algebra, {a}, {b}).literal; }
  Form compare_reals(Op op, Form x, Form y) {
    const term::Operator& relation = term::operator_of(op);
    if (relation.holds(-1) != relation.holds(1))
      return (relation.holds(0) ? !less(algebra, y, x) : less(algebra, x, y)).literal;
    return (relation.holds(0) ? equal(algebra, x, y) : !equal(algebra, x, y)).literal;
  }
  Form compare_words(Op op, Form /*x*/, Form /*y*/) {
    const Form first = reader.compared_value(term, parts[0]);
    return compare_reals(op, first, reader.compared_value(term, parts[1]));
  }
};

Reader::Reader(const term::Store& store, const Budget& budget, Care care)
    : store_(store), care_(care), algebra_(budget, care == Care::thorough) {
  for (const Tensor& tensor : store.tensors()) tensors_.push_back(Interval::of(tensor));
}

Form Reader::form(TermId term) {
  read(term);
  return known(term);
}

Truth Reader::truth(TermId condition) {
  read(condition);
  return known_truth(condition);
}

void Reader::read(TermId root) {
  const auto finish = [&](TermId term) {
    algebra_.effort().spend(2);
    std::optional<Form> value;
    if (!term::is_comparison(store_.op(term))) value = term::evaluate(store_, term, Forms{*this, term});
    forms_.emplace(term, value);
  };
  term::walk(
      store_, root, [&](TermId term) { return forms_.contains(term); }, finish);
}

Form Reader::known(TermId term) {
  if (const auto found = forms_.find(term); found != forms_.end()) return *found->second;
  const Form variable = opaque(term, tensors_[store_.tensor_index(term.stream())]);
  forms_.emplace(term, variable);
  return variable;
}

Truth Reader::known_truth(TermId condition) {
  if (const auto value = forms_.at(condition)) return {*value};
  const Truth comparison{term::evaluate(store_, condition, Forms{*this, condition})};
  forms_[condition] = comparison.literal;
  return comparison;
}

Form Reader::opaque(TermId term, Interval range) {
  return algebra_.form(algebra_.intern(Kind::opaque, {}, term.bits(), range, term.sort() == Sort::word));
}

Form Reader::read_sum(TermId term) {
  constexpr std::uint32_t kLongRun = 8;
  const auto runs = store_.runs(term);
  const auto is_dot = [](const term::Run& run) {
    return run.left.is_variable() && run.right.is_variable() && run.left != run.right;
  };
  if (care_ == Care::quick && runs.front().count >= kLongRun && std::ranges::all_of(runs, is_dot))
    return opaque(term, {});
  std::vector<Form> summands;
  for (const term::Run& run : runs) {
    for (std::uint32_t i = 0; i < run.count; ++i) {
      const Form left = known(run.left_at(i));
      summands.push_back(algebra_.multiply(left, known(run.right_at(i))));
    }
  }
  return sum(algebra_, std::move(summands));
}

/// An operand of a comparison, as the number that is compared.
Form Reader::compared_value(TermId comparison, TermId operand) {
  const Form x = known(operand);
  if (operand.sort() == Sort::real) return x;
  return word_value(algebra_, x, store_.width(operand), store_.op(comparison) != Op::less_unsigned);
}

Form Reader::read_select(TermId select) {
  const term::Operands parts = store_.operands(select);
  const Form then = known(parts[1]);
  const Form otherwise = known(parts[2]);
  const Op relation = store_.op(parts[0]);
  if (relation == Op::less || relation == Op::less_equal || relation == Op::less_signed ||
      relation == Op::less_unsigned) {
    const term::Operands sides = store_.operands(parts[0]);
    const Form low = known(sides[0]);
    const Form high = known(sides[1]);
    const bool alike = sides[0].sort() == select.sort() &&
                       (select.sort() == Sort::real || store_.width(sides[0]) == store_.width(select));
    const bool picks_high = then == high && otherwise == low;
    if (alike && (picks_high || (then == low && otherwise == high))) {
      const Form x = compared_value(parts[0], sides[0]);
      const Form y = compared_value(parts[0], sides[1]);
      return picks_high ? maximum(algebra_, x, y) : minimum(algebra_, x, y);
    }
  }
  return choose(algebra_, known_truth(parts[0]), then, otherwise);
}

}  // namespace kerneq::prove
