#include "decide/prove/reader.h"

#include <algorithm>

#include "base/types.h"
#include "decide/prove/functions.h"
#include "decide/prove/maximum.h"
#include "decide/prove/sums.h"
#include "decide/prove/words.h"
#include "term/round.h"
#include "term/walk.h"

namespace kerneq::prove {

using term::Op;
using term::Sort;
using term::TermId;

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
    if (term.sort() != Sort::truth) {
      value = read_value(term);
    } else if (store_.op(term) < Op::less) {
      value = read_logic(term).literal;
    }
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
  const Truth comparison = read_comparison(condition);
  forms_[condition] = comparison.literal;
  return comparison;
}

Form Reader::opaque(TermId term, Interval range) {
  return algebra_.form(algebra_.intern(Kind::opaque, {}, term.bits(), range, term.sort() == Sort::word));
}

Form Reader::read_value(TermId term) {
  const Op op = store_.op(term);
  if (op == Op::sum) return read_sum(term);
  if (op == Op::select) return read_select(term);
  if (const auto bits = store_.word_value(term)) {
    return Form::constant(algebra_.scalars().integer(sign_extend(*bits, store_.width(term))));
  }
  if (const auto value = store_.literal_value(term)) {
    return term.has(TermId::kNonFinite) ? opaque(term, {}) : Form::constant(algebra_.scalars().number(*value));
  }
  const term::Operands parts = store_.operands(term);
  if (parts.empty()) throw GaveUp();
  absl::InlinedVector<Form, 2> operands;
  for (const TermId part : parts) operands.push_back(known(part));
  if (op == Op::element) {
    operands[1] = reduced(algebra_, operands[1], 64);
    return algebra_.form(algebra_.intern(Kind::application, operands, function_tag(op),
                                         tensors_[store_.tensor_index(term)], term.sort() == Sort::word));
  }
  if (term.sort() == Sort::word) return apply_to_words(algebra_, store_, term, operands);
  if (op == Op::from_signed || op == Op::from_unsigned) {
    return word_value(algebra_, operands[0], store_.width(parts[0]), op == Op::from_signed);
  }
  if (op == Op::round) return round(algebra_, operands[0], term::stamp_of_round(store_, term));
  if (op == Op::from_bits) {
    const Form bits = reduced(algebra_, operands[0], store_.width(parts[0]));
    const std::uint64_t tag = function_tag(op, 0, static_cast<unsigned>(store_.format(term)));
    return algebra_.form(algebra_.intern(Kind::application, {&bits, 1}, tag));
  }
  return parts.size() == 1 ? apply(algebra_, op, operands[0]) : apply(algebra_, op, operands[0], operands[1]);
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

Truth Reader::read_logic(TermId condition) {
  absl::InlinedVector<Truth, 3> parts;
  for (const TermId operand : store_.operands(condition)) parts.push_back(known_truth(operand));
  switch (store_.op(condition)) {
    case Op::constant: return condition == term::kTrue ? kAlways : kNever;
    case Op::logical_not: return !parts[0];
    case Op::logical_and: return both(algebra_, parts[0], parts[1]);
    case Op::logical_or: return either(algebra_, parts[0], parts[1]);
    case Op::select: {
      const Truth first = both(algebra_, parts[0], parts[1]);
      return either(algebra_, first, both(algebra_, !parts[0], parts[2]));
    }
    default: throw GaveUp();
  }
}

Truth Reader::read_comparison(TermId comparison) {
  const term::Operands sides = store_.operands(comparison);
  const Form x = compared_value(comparison, sides[0]);
  const Form y = compared_value(comparison, sides[1]);
  switch (store_.op(comparison)) {
    case Op::less_equal: return !less(algebra_, y, x);
    case Op::equal:
    case Op::word_equal: return equal(algebra_, x, y);
    case Op::differs: return !equal(algebra_, x, y);
    default: return less(algebra_, x, y);
  }
}

}  // namespace kerneq::prove
