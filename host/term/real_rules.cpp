// The rules for reals and their comparisons. Of two operands that commute, a 0 or a 1 is the first.
//
// Literals are never folded with each other: which number a literal stands for is decided later.
#include <cmath>

#include "term/extended.h"
#include "term/ops.h"
#include "term/rules.h"
#include "term/shallow.h"
#include "term/sum.h"

namespace kerneq::term {
namespace {

bool is_total(TermId term) { return !term.has(TermId::kFlags); }
bool has_non_finite(const Application& a) { return a.x.has(TermId::kNonFinite) || a.y.has(TermId::kNonFinite); }

// match:  an operation on a term with an infinity or NaN among its arms, or a division by 0
// result: the same, with those arms outermost
Rewritten function_of_non_finite(Store& store, const Application& a) {
  return a.x.has(TermId::kNonFinite) ? Rewritten(extended_unary(store, a.op, a.x)) : std::nullopt;
}
Rewritten arithmetic_on_non_finite(Store& store, const Application& a) {
  if (!has_non_finite(a) && (a.op != Op::divide || a.y != kZero)) return std::nullopt;
  if (keeps_seed(store, a.op, a.x, a.y) || keeps_seed(store, a.op, a.y, a.x)) return std::nullopt;
  return extended_binary(store, a.op, a.x, a.y);
}
Rewritten comparison_of_non_finite(Store& store, const Application& a) {
  return has_non_finite(a) ? Rewritten(extended_compare(store, a.op, a.x, a.y)) : std::nullopt;
}

/// The exact value of a function at a literal, where that is a literal too.
std::optional<double> exact_value(Op op, double x) {
  const Function& function = function_of(op);
  const auto value = static_cast<double>(function.libm(x));
  const bool is_outside =
      x < function.domain.low || x > function.domain.high || (x == 0 && function.domain.excludes_zero);
  const bool is_known = x == function.point.x || (op == Op::sqrt && (x == 0 || x == 1));
  return is_outside || is_known || function.slope == Slope::steps || op == Op::abs ? std::optional(value)
                                                                                   : std::nullopt;
}

// match:  f(literal)
// if:     its value is a literal, as in exp(0) or floor(2.5)
Rewritten function_of_literal(Store& store, const Application& a) {
  const auto value = store.literal_value(a.x);
  if (value && a.op == Op::negate) return store.literal(store.format(a.x), -*value);
  const auto result = value ? exact_value(a.op, *value) : std::nullopt;
  return result ? Rewritten(store.literal(store.format(a.x), *result)) : std::nullopt;
}

// match:  -(-x)
// result: x
Rewritten double_negation(Store& store, const Application& a) {
  return store.op(a.x) == Op::negate ? Rewritten(store.left(a.x)) : std::nullopt;
}

// match:  |-x| or ||x||
// result: |x|
Rewritten magnitude_drops_sign(Store& store, const Application& a) {
  const Op inner = store.op(a.x);
  return inner == Op::negate || inner == Op::abs ? Rewritten(store.make(Op::abs, store.left(a.x))) : std::nullopt;
}

// match:  floor(x) or rint(x)
// if:     x is an integer
// result: x
Rewritten already_whole(Store& store, const Application& a) {
  return is_plainly_whole(store, a.x) ? Rewritten(a.x) : std::nullopt;
}

// match:  0 + y
// result: y
Rewritten add_zero(Store& /*store*/, const Application& a) { return a.x == kZero ? Rewritten(a.y) : std::nullopt; }

// match:  x - x, 0 - y or x - 0
// if:     in the first, x is finite
// result: 0, -y or x
Rewritten trivial_difference(Store& store, const Application& a) {
  if (a.x == a.y && is_total(a.x)) return kZero;
  if (a.x == kZero) return store.make(Op::negate, a.y);
  return a.y == kZero ? Rewritten(a.x) : std::nullopt;
}

// match:  1 * y, or x / 1
// result: the other operand
Rewritten unit_factor(Store& /*store*/, const Application& a) {
  if (a.y == kOne) return a.x;
  return a.x == kOne && a.op == Op::multiply ? Rewritten(a.y) : std::nullopt;
}

// match:  0 * y, or 0 / literal
// if:     y is finite
// result: 0
Rewritten zero_factor(Store& store, const Application& a) {
  if (a.x != kZero) return std::nullopt;
  return (a.op == Op::multiply ? vanishes(a.x, a.y) : store.op(a.y) == Op::constant) ? Rewritten(kZero) : std::nullopt;
}

// match:  max(x, x), or the maximum of two literals; min likewise
// result: one of them
Rewritten known_extremum(Store& store, const Application& a) {
  if (a.x == a.y) return a.x;
  const auto x = store.literal_value(a.x);
  const auto y = x ? store.literal_value(a.y) : std::nullopt;
  if (!x || !y) return std::nullopt;
  return (*x < *y || (*x == *y && std::signbit(*x))) == (a.op == Op::max) ? a.y : a.x;
}

// match:  x compared with itself
// if:     x is not NaN, or NaN counts as itself
Rewritten reflexive_comparison(Store& /*store*/, const Application& a) {
  if (a.x != a.y || (a.op != Op::differs && !is_total(a.x))) return std::nullopt;
  return truth(operator_of(a.op).holds(0));
}

// match:  a comparison of two literals
Rewritten compare_literals(Store& store, const Application& a) {
  const auto x = store.literal_value(a.x);
  const auto y = x ? store.literal_value(a.y) : std::nullopt;
  if (!x || !y) return std::nullopt;
  return truth(operator_of(a.op).holds(*x < *y ? -1 : *x > *y ? 1 : 0));
}

// match:  a comparison of inputs and literals
// if:     the tensors' bounds settle it
Rewritten compare_bounds(Store& store, const Application& a) {
  const auto holds = compare_by_bounds(store, a.op, a.x, a.y);
  return holds ? Rewritten(truth(*holds)) : std::nullopt;
}

// match:  x <= y
// if:     neither is NaN, so that the order is total and one relation serves for both
// result: not y < x
Rewritten one_order(Store& store, const Application& a) {
  if (!is_total(a.x) || !is_total(a.y)) return std::nullopt;
  return store.negation(store.as_is({Op::less, a.y, a.x}));
}

// match:  a comparison of a choice among constants with a constant
// result: a choice among the comparisons
Rewritten compare_each_choice(Store& store, const Application& a) {
  const unsigned x_arms = store.constant_arms(a.x);
  const unsigned y_arms = store.constant_arms(a.y);
  if (x_arms > 1 && y_arms == 1) return into_arms(store, a, &Application::x);
  return y_arms > 1 && x_arms == 1 ? Rewritten(into_arms(store, a, &Application::y)) : std::nullopt;
}

}  // namespace

std::vector<Rule> real_rules() {
  using enum Op;
  constexpr auto kOneZero = Rule::Holds::with_one_zero;
  std::vector functions = ops_of(Family::function);
  functions.push_back(negate);
  const std::vector comparisons = ops_of(Family::real_comparison);
  return {
      {"function-of-non-finite", functions, function_of_non_finite},
      {"function-of-literal", functions, function_of_literal},
      {"double-negation", {negate}, double_negation},
      {"magnitude-drops-sign", {abs}, magnitude_drops_sign},
      {"already-whole", {floor, rint}, already_whole},
      {"arithmetic-on-non-finite", {add, subtract, multiply, divide, max, min, pow}, arithmetic_on_non_finite},
      {"add-zero", {add}, add_zero, kOneZero},
      {"trivial-difference", {subtract}, trivial_difference, kOneZero},
      {"unit-factor", {multiply, divide}, unit_factor},
      {"zero-factor", {multiply, divide}, zero_factor, kOneZero},
      {"known-extremum", {max, min}, known_extremum},
      {"reflexive-comparison", comparisons, reflexive_comparison},
      {"comparison-of-non-finite", comparisons, comparison_of_non_finite},
      {"compare-literals", comparisons, compare_literals},
      {"compare-bounds", {less, less_equal, equal}, compare_bounds},
      {"compare-each-choice",
       {less, less_equal, equal, differs, word_equal, less_unsigned, less_signed},
       compare_each_choice},
      {"one-order", {less_equal}, one_order},
  };
}

}  // namespace kerneq::term
