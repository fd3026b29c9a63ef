#include "decide/prove/logic.h"

#include <algorithm>

#include "decide/prove/expand.h"
#include "decide/prove/sums.h"

namespace kerneq::prove {
namespace {

Truth is_positive(Algebra& algebra, Form x) {
  const Form sign = sign_part(algebra, x);
  const Interval range = algebra.range(sign);
  if (range.positive() || range.nonpositive()) return range.positive() ? kAlways : kNever;
  if (const auto atom = algebra.sole_atom(sign.monomial); atom && algebra[*atom].boolean) return {sign};
  return {algebra.form(algebra.intern(Kind::positive, {&sign, 1}))};
}

/// The conjuncts of a condition, which may be just itself.
std::span<const Form> conjuncts(Algebra& algebra, const Truth& condition) {
  const auto atom = algebra.sole_atom(condition.literal.monomial);
  if (atom && !condition.is_negated() && algebra[*atom].kind == Kind::conjunction) return algebra[*atom].operands;
  return {&condition.literal, 1};
}

/// 1 where a condition that is not negated holds. A short conjunction is a product, as nested selects are.
Form indicator(Algebra& algebra, Truth condition) {
  constexpr std::size_t kShort = 3;
  const auto parts = conjuncts(algebra, condition);
  if (parts.size() > kShort) return condition.literal;
  Form product = Form::constant(1);
  for (const Form part : parts) {
    product = algebra.multiply(product, Truth{part}.is_negated() ? add(algebra, Form::constant(1), part) : part);
  }
  return product;
}

}  // namespace

Form sign_part(Algebra& algebra, Form x) {
  const Form product = factored(algebra, x);
  int sign = algebra.scalars().sign(product.coefficient);
  Factors rest;
  for (const Factor factor : algebra.factors(product.monomial)) {
    const Interval range = algebra.range(factor);
    if (range.negative()) sign = -sign;
    if (!range.negative() && !range.positive()) rest.push_back(factor);
  }
  return algebra.product(std::move(rest), Scalar(sign));
}

Truth less(Algebra& algebra, Form x, Form y) {
  const Form gap = subtract(algebra, y, x);
  const Interval range = algebra.range(gap);
  if (range.positive() || range.nonpositive()) return range.positive() ? kAlways : kNever;
  if (algebra.is_whole(gap)) {
    // For an integer, p > 0 is the opposite of 1 - p > 0. Only one of the two gets an atom.
    const Polynomial flat = expand(algebra, gap, Depth::maxima);
    if (!flat.empty() && algebra.scalars().sign(flat.back().coefficient) < 0) {
      return !is_positive(algebra, subtract(algebra, Form::constant(1), gap));
    }
  }
  return is_positive(algebra, gap);
}

Truth equal(Algebra& algebra, Form x, Form y) {
  const Truth below = less(algebra, x, y);
  return both(algebra, !below, !less(algebra, y, x));
}

Truth both(Algebra& algebra, Truth a, Truth b) {
  if (a == kNever || b == kNever || a == !b) return kNever;
  if (a == kAlways || b == kAlways) return a == kAlways ? b : a;
  std::vector<Form> set;
  std::ranges::set_union(conjuncts(algebra, a), conjuncts(algebra, b), std::back_inserter(set));
  if (std::ranges::adjacent_find(set, {}, &Form::monomial) != set.end()) return kNever;
  return set.size() == 1 ? Truth{set[0]} : Truth{algebra.form(algebra.intern(Kind::conjunction, set))};
}

Form choose(Algebra& algebra, Truth condition, Form then, Form otherwise) {
  if (condition.is_negated()) return choose(algebra, !condition, otherwise, then);
  if (condition == kAlways) return then;
  const Form guard = indicator(algebra, condition);
  return sum(algebra, {otherwise, algebra.multiply(guard, then), algebra.multiply(guard, algebra.negate(otherwise))});
}

}  // namespace kerneq::prove
