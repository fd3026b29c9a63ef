#include "term/glance.h"

#include <algorithm>
#include <cmath>

namespace kerneq::term {
namespace {

constexpr int kNodesLookedAt = 64;

bool is_non_negative(const Store& store, TermId real, int& effort) {
  if (--effort < 0) return false;
  const Operands operands = store.operands(real);
  const auto holds = [&](std::size_t i) { return is_non_negative(store, operands[i], effort); };
  switch (store.op(real)) {
    case Op::variable:
    case Op::element: return store.tensor(real).lower.value_or(Bound{-1}).value >= 0;
    case Op::constant: return store.literal_value(real) >= 0.0;
    case Op::abs:
    case Op::exp:
    case Op::exp2:
    case Op::sqrt: return true;
    case Op::max: return holds(1) || holds(0);
    case Op::multiply: return operands[0] == operands[1] || (holds(0) && holds(1));
    case Op::min:
    case Op::add:
    case Op::divide: return holds(0) && holds(1);
    case Op::select: return holds(1) && holds(2);
    default: return false;
  }
}

bool is_whole(const Store& store, TermId real, int& effort) {
  if (--effort < 0) return false;
  if (const auto value = store.literal_value(real)) return *value == std::floor(*value);
  const Operands operands = store.operands(real);
  const auto holds = [&](std::size_t i) { return is_whole(store, operands[i], effort); };
  switch (store.op(real)) {
    case Op::floor:
    case Op::rint:
    case Op::from_signed:
    case Op::from_unsigned: return true;
    case Op::negate:
    case Op::abs: return holds(0);
    case Op::add:
    case Op::subtract:
    case Op::max:
    case Op::min: return holds(0) && holds(1);
    case Op::select: return holds(1) && holds(2);
    default: return false;
  }
}

/// NaN for an operation that is not monotonic in each operand between the points where it is not finite.
Number value_at(Op op, Number x, Number y) {
  switch (op) {
    case Op::add: return x + y;
    case Op::subtract: return x - y;
    case Op::multiply: return x * y;
    case Op::divide: return x / y;
    case Op::negate: return -x;
    case Op::max: return std::max(x, y);
    case Op::min: return std::min(x, y);
    case Op::exp: return std::exp(x);
    case Op::exp2: return std::exp2(x);
    case Op::log: return std::log(x);
    case Op::log2: return std::log2(x);
    case Op::sqrt: return std::sqrt(x);
    case Op::tanh: return std::tanh(x);
    case Op::stamp: return x;
    case Op::erf: return std::erf(x);
    case Op::pow: return x > 0 ? std::pow(x, y) : NAN;
    default: return NAN;
  }
}

std::optional<std::pair<Number, Number>> range_within(const Store& store, TermId real, Number error, int& effort) {
  if (real.is_variable() || real.sort() != Sort::real || real.has(TermId::kNonFinite) || --effort < 0)
    return std::nullopt;
  if (const auto value = store.literal_value(real)) return std::pair(*value, *value);
  const Op op = store.op(real);
  const Operands operands = store.operands(real);
  const auto x = operands.empty() ? std::nullopt : range_within(store, operands.front(), error, effort);
  const auto y = x && operands.size() > 1 ? range_within(store, operands.back(), error, effort) : x;
  if (!x || !y || (op == Op::divide && y->first <= 0 && y->second >= 0)) return std::nullopt;
  const std::array corners{value_at(op, x->first, y->first), value_at(op, x->first, y->second),
                           value_at(op, x->second, y->first), value_at(op, x->second, y->second)};
  if (!std::ranges::all_of(corners, [](Number corner) { return std::fabs(corner) < highest(Type::f32); }))
    return std::nullopt;
  const auto [low, high] = std::ranges::minmax(corners);
  const Number slack = error * (std::max(-low, high) + (op == Op::log || op == Op::log2 ? 1 : 0)) + 0x1p-126L;
  return std::pair(low - slack, high + slack);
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
  return is_non_negative(store, real, effort);
}

bool is_plainly_whole(const Store& store, TermId real) {
  int effort = kNodesLookedAt;
  return is_whole(store, real, effort);
}

std::optional<std::pair<Number, Number>> range_of_constant(const Store& store, TermId real, Number error) {
  int effort = kNodesLookedAt;
  return range_within(store, real, error, effort);
}

}  // namespace kerneq::term
