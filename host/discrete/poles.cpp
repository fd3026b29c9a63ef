#include "discrete/poles.h"

#include <cmath>

#include "term/interval.h"
#include "term/ops.h"
#include "term/stamp.h"
#include "term/walk.h"

namespace kerneq::discrete {
namespace {

using term::Op;
using term::TermId;

/// A sum is -0 only if all its addends are.
Sign sign_of_sum(Sign x, Sign y) { return x == y ? x : Sign::never_minus_zero; }

}  // namespace

std::optional<TermId> divisor_of(const term::Store& store, TermId term) {
  if (store.op(term) == Op::divide) return store.right(term);
  if (store.op(term) != Op::pow) return std::nullopt;
  const bool may_be_odd = std::fmod(store.literal_value(store.right(term)).value_or(-1), 2) == -1;
  return may_be_odd ? std::optional(store.left(term)) : std::nullopt;
}

bool has_factors(const term::Store& store, TermId real) {
  const Op op = store.op(real);
  return op == Op::negate || op == Op::multiply || op == Op::divide;
}

Sign Signs::of(TermId real) {
  signs_.resize(store_.size());
  term::walk(
      store_, real, [&](TermId term) { return known(term).has_value(); },
      [&](TermId term) { signs_[term.index()] = from_operands(term); });
  return seen(real);
}

std::optional<Sign> Signs::known(TermId term) const {
  if (term.sort() != term::Sort::real) return Sign::any;
  if (store_.is_input(term)) {
    const term::Interval range = term::Interval::of(store_.tensor(term));
    return range.positive() ? Sign::clear : range.nonzero() ? Sign::never_minus_zero : Sign::any;
  }
  if (const auto value = store_.literal_value(term))
    return !std::signbit(*value) ? Sign::clear : *value != 0 ? Sign::never_minus_zero : Sign::any;
  const Op op = store_.op(term);
  if (op == Op::abs || op == Op::exp || op == Op::exp2 || op == Op::from_unsigned) return Sign::clear;
  return op == Op::from_signed || op == Op::cos ? Sign::never_minus_zero : signs_[term.index()];
}

Sign Signs::of_product(TermId x, TermId y) const {
  if (x == y || (seen(x) == Sign::clear && seen(y) == Sign::clear)) return Sign::clear;
  if (store_.literal_value(y).value_or(0) > 0) return seen(x);
  return store_.literal_value(x).value_or(0) > 0 ? seen(y) : Sign::any;
}

Sign Signs::of_runs(TermId sum) const {
  std::optional<Sign> all;
  for (const term::Run& run : store_.runs(sum)) {
    // Two vectors of inputs may meet in one element.
    const bool are_inputs = run.left.is_variable() && run.right.is_variable();
    for (std::uint32_t i = 0; i < (are_inputs ? std::min(run.count, 2U) : run.count); ++i) {
      const Sign own = of_product(run.left_at(i), run.right_at(i));
      all = sign_of_sum(all.value_or(own), own);
    }
  }
  return all.value_or(Sign::clear);
}

Sign Signs::from_operands(TermId real) const {
  const Op op = store_.op(real);
  if (op == Op::sum) return of_runs(real);
  const TermId x = store_.left(real);
  const TermId y = store_.right(real);
  if (op == Op::add) return sign_of_sum(seen(x), seen(y));
  if (op == Op::subtract) return std::min(seen(x), Sign::never_minus_zero);
  // A quotient by -inf is -0.
  if (op == Op::divide && seen(y) != Sign::clear) return Sign::any;
  if (op == Op::multiply || op == Op::divide) return of_product(x, y);
  if (op == Op::sqrt) return seen(x) == Sign::any ? Sign::any : Sign::clear;
  if (op == Op::pow) {
    const bool is_even = std::fmod(store_.literal_value(y).value_or(1), 2) == 0;
    return is_even || seen(x) == Sign::clear ? Sign::clear : Sign::any;
  }
  if (op == Op::stamp || op == Op::rounded) {
    // Rounded down, x - x is -0.
    const bool goes_down =
        op == Op::stamp && term::Stamp::of(store_.word_value(y).value_or(0)).rounding == Rounding::down;
    return goes_down && seen(x) != Sign::clear ? Sign::any : seen(x);
  }
  // Any other operand of a maximum may be NaN, and be passed over.
  const auto is_floor = [&](TermId operand) { return !std::signbit(store_.literal_value(operand).value_or(-1)); };
  if (op == Op::max && (is_floor(x) || is_floor(y))) return Sign::clear;
  return op == Op::max || op == Op::min || op == Op::select ? std::min(seen(x), seen(y)) : Sign::any;
}

}  // namespace kerneq::discrete
