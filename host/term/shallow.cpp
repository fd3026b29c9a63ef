#include "term/shallow.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "term/ops.h"
#include "term/range.h"
#include "term/references.h"
#include "term/walk.h"

namespace kerneq::term {
namespace {

constexpr int kNodesLookedAt = 64;
/// The nodes this near the top are looked at even if another operand has used up the effort.
constexpr int kLevelsLookedAt = 4;
constexpr std::uint64_t kMayBeNan = TermId::kPartial | TermId::kMarked;

Interval near_range(const Store& store, TermId term, int level, int& effort) {
  const bool is_far = (--effort < 0 && level >= kLevelsLookedAt) || store.op(term) == Op::sum;
  if (is_far) return term.sort() == Sort::word ? Interval::of_word(store.width(term), true) : Interval{};
  const auto of = [&](TermId operand) { return near_range(store, operand, level + 1, effort); };
  const Op op = store.op(term);
  if ((op != Op::max && op != Op::min) || !term.has(kMayBeNan)) return range_from(store, term, of);
  // An extremum passes over a NaN, and is then its other operand.
  const Operands in = store.operands(term);
  const std::array ranges{of(in[0]), of(in[1])};
  Interval range = range_from(store, term, [&](TermId operand) { return ranges[operand == in[0] ? 0 : 1]; });
  for (const std::size_t side : {0U, 1U}) {
    if (in[side].has(kMayBeNan)) range = hull(range, ranges[1 - side]);
  }
  return range;
}

bool plainly_stays_in_domain(const Store& store, TermId term) {
  const Op op = store.op(term);
  if (!operator_of(op).is_partial) return op != Op::carried && !is_reference(store, term);
  if (op == Op::from_bits) return false;
  int effort = kNodesLookedAt;
  const Interval range = near_range(store, store.operands(term)[op == Op::divide ? 1 : 0], 0, effort);
  if (op == Op::divide) return range.nonzero();
  if (op == Op::pow) return range.positive();
  return range.is_within(function_of(op).domain);
}

bool is_never_minus_zero(const Store& store, TermId real, int& effort) {
  if (const auto value = store.literal_value(real)) return *value != 0 || !std::signbit(*value);
  if (store.is_input(real)) return Interval::of(store.tensor(real)).nonzero();
  if (--effort < 0) return false;
  const Op op = store.op(real);
  if (op == Op::abs || op == Op::exp || op == Op::exp2 || op == Op::from_signed || op == Op::from_unsigned) return true;
  const auto holds = [&](TermId operand) { return is_never_minus_zero(store, operand, effort); };
  const auto is_unsigned = [&](TermId operand) { return is_plainly_non_negative(store, operand) && holds(operand); };
  const TermId x = store.left(real);
  const TermId y = store.right(real);
  if (op == Op::stamp || op == Op::sqrt) return is_unsigned(x);
  if (op == Op::add) return holds(x) || holds(y);
  if (op == Op::max) return is_unsigned(x) || is_unsigned(y);
  if (op == Op::select || op == Op::min) return holds(x) && holds(y);
  return (op == Op::multiply && x == y) ||
         ((op == Op::multiply || op == Op::divide) && is_unsigned(x) && is_unsigned(y));
}

bool is_whole(const Store& store, TermId real, int& effort) {
  if (--effort < 0) return false;
  if (const auto value = store.literal_value(real)) return *value == std::floor(*value);
  const Op op = store.op(real);
  if (function_of(op).slope == Slope::steps || op == Op::from_signed || op == Op::from_unsigned) return true;
  constexpr std::array kKeepWhole{Op::negate,   Op::abs, Op::add, Op::subtract,
                                  Op::multiply, Op::max, Op::min, Op::select};
  return std::ranges::count(kKeepWhole, op) != 0 && std::ranges::all_of(store.operands(real), [&](TermId operand) {
           return operand.sort() == Sort::truth || is_whole(store, operand, effort);
         });
}

std::optional<Interval> range_within(const Store& store, TermId real, Number error, int& effort) {
  if (real.is_variable() || real.sort() != Sort::real || real.has(TermId::kNonFinite) || --effort < 0)
    return std::nullopt;
  if (const auto value = store.literal_value(real)) return Interval::of(*value);
  const Op op = store.op(real);
  // The error of a wave is not in proportion to its value.
  if (family_of(op) != Family::arithmetic && op != Op::stamp && !function_of(op).is_monotonic()) return std::nullopt;
  const Operands operands = store.operands(real);
  const auto x = operands.empty() ? std::nullopt : range_within(store, operands.front(), error, effort);
  const auto y = x && operands.size() > 1 ? range_within(store, operands.back(), error, effort) : x;
  if (!x || !y || !x->is_within(function_of(op).domain) || (op == Op::divide && !y->nonzero()) ||
      (op == Op::pow && !x->positive()))
    return std::nullopt;
  const Interval range = range_from(store, real, [&](TermId operand) { return operand == operands[0] ? *x : *y; });
  const double size = magnitude(range).high;
  if (!(size < highest(Type::f32))) return std::nullopt;
  const Number slack = error * (size + (op == Op::log || op == Op::log2 ? 1 : 0)) + 0x1p-126L;
  return Interval::between(range.low - slack, range.high + slack);
}

/// The least and the most that a variable or a literal can be, with whether each is left out.
std::optional<std::pair<Bound, Bound>> bounds_of(const Store& store, TermId real) {
  if (const auto value = store.literal_value(real)) return std::pair(Bound{*value}, Bound{*value});
  if (!store.is_input(real)) return std::nullopt;
  const Tensor& tensor = store.tensor(real);
  return std::pair(tensor.lower.value_or(Bound{-INFINITY}), tensor.upper.value_or(Bound{INFINITY}));
}

}  // namespace

std::optional<bool> compare_by_bounds(const Store& store, Op op, TermId x, TermId y) {
  const auto a = bounds_of(store, x);
  const auto b = a ? bounds_of(store, y) : std::nullopt;
  if (!a || !b) return std::nullopt;
  const auto is_below = [](const Bound& top, const Bound& bottom) {
    return top.value < bottom.value || (top.value == bottom.value && (top.exclusive || bottom.exclusive));
  };
  if (is_below(a->second, b->first)) return op != Op::equal;
  if (is_below(b->second, a->first) || (op == Op::less && b->second.value <= a->first.value)) return false;
  return op == Op::less_equal && a->second.value <= b->first.value ? std::optional(true) : std::nullopt;
}

bool is_plainly_non_negative(const Store& store, TermId real) {
  int effort = kNodesLookedAt;
  const Extended parts = store.split(real);
  return parts.nan == kFalse && parts.minus == kFalse && near_range(store, parts.finite, 0, effort).nonnegative();
}

bool turns_on_reals(const Store& store, TermId word) {
  std::vector<TermId> pending{word};
  for (int effort = 4 * kNodesLookedAt; !pending.empty() && effort > 0; --effort) {
    const TermId term = pending.back();
    pending.pop_back();
    if (family_of(store.op(term)) == Family::real_comparison || store.op(term) == Op::to_bits) return true;
    const Operands in = store.operands(term);
    // A select's condition comes first.
    std::copy_if(in.rbegin(), in.rend(), std::back_inserter(pending), [](TermId x) { return x.sort() != Sort::real; });
  }
  constexpr std::array kLooksAtReals{Op::less, Op::less_equal, Op::equal, Op::to_bits};
  return !pending.empty() && std::ranges::any_of(kLooksAtReals, [&](Op op) { return store.has_made(op); });
}

bool is_plainly_unsigned(const Store& store, TermId real) {
  int effort = kNodesLookedAt;
  return is_plainly_non_negative(store, real) && is_never_minus_zero(store, store.split(real).finite, effort);
}

bool may_be_undefined(const Store& store, TermId term) {
  // Every stamp counts as partial. The analysis of rounding follows NaN by itself.
  if (store.arithmetic() == Arithmetic::stamped) return false;
  // A mark may stand for any value, such as what a cell held before a scatter.
  if (term.has(TermId::kMarked)) return true;
  if (!term.has(TermId::kPartial)) return false;
  const auto is_made_and_partial = [&](const Operator& row) { return row.is_partial && store.has_made(row.op); };
  if (store.arithmetic() == Arithmetic::machine && std::ranges::none_of(kOperators, is_made_and_partial)) return false;
  std::vector<TermId> pending{term};
  for (int effort = kNodesLookedAt; !pending.empty(); --effort) {
    const TermId node = pending.back();
    pending.pop_back();
    if (effort == 0 || !plainly_stays_in_domain(store, node)) return true;
    for_each_node_operand(store, node, [&](TermId operand) {
      if (operand.has(TermId::kPartial)) pending.push_back(operand);
    });
  }
  return false;
}

bool is_plainly_whole(const Store& store, TermId real) {
  int effort = kNodesLookedAt;
  return is_whole(store, real, effort);
}

std::optional<std::pair<Number, Number>> range_of_constant(const Store& store, TermId real, Number error) {
  int effort = kNodesLookedAt;
  const std::optional<Interval> range = range_within(store, real, error, effort);
  return range ? std::optional(std::pair<Number, Number>(range->low, range->high)) : std::nullopt;
}

}  // namespace kerneq::term
