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
    case Op::variable: return store.tensor(real).lower.value_or(Bound{-1}).value >= 0;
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

WordRange whole_range(unsigned width, bool is_signed) {
  const __int128_t low = is_signed ? -(__int128_t{1} << (width - 1)) : 0;
  return {low, low + low_mask(width)};
}

WordRange range_of_variable(const Tensor& tensor) {
  Number low = lowest(tensor.type);
  Number high = highest(tensor.type);
  if (const auto& bound = tensor.lower)
    low = std::max(low, bound->exclusive ? std::floor(bound->value) + 1 : std::ceil(bound->value));
  if (const auto& bound = tensor.upper)
    high = std::min(high, bound->exclusive ? std::ceil(bound->value) - 1 : std::floor(bound->value));
  return {static_cast<__int128_t>(low), static_cast<__int128_t>(high)};
}

__int128_t common_step(__int128_t a, __int128_t b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a < 0 ? -a : a;
}

/// Finds a range of integers of which the word is one, modulo its width.
class RangeFinder {
 public:
  explicit RangeFinder(const Store& store) : store_(store) {}

  WordRange of(TermId word, bool is_signed) {
    const WordRange whole = whole_range(store_.width(word), is_signed);
    const __int128_t modulus = whole.high - whole.low + 1;
    WordRange range = --effort_ < 0 ? whole : congruent(word);
    const __int128_t first = whole.low + ((range.low - whole.low) & (modulus - 1));
    range = {first, first + (range.high - range.low), range.step};
    if (range.high <= whole.high) return range;
    // Wrapping keeps only the power of two in the step.
    const __int128_t step = common_step(range.step, modulus);
    const __int128_t low = whole.low + (first - whole.low) % step;
    return {low, low + modulus - step, step};
  }

 private:
  static WordRange scaled(const WordRange& range, __int128_t factor) {
    const auto [low, high] = std::minmax({range.low * factor, range.high * factor});
    return {low, high, common_step(range.step * factor, 0)};
  }
  static WordRange sum(const WordRange& a, const WordRange& b) {
    return {a.low + b.low, a.high + b.high, common_step(a.step, b.step)};
  }
  WordRange tighter(TermId word) {
    const WordRange as_signed = of(word, true);
    const bool is_whole = as_signed.high - as_signed.low + as_signed.step > low_mask(store_.width(word));
    return is_whole ? of(word, false) : as_signed;
  }

  WordRange congruent(TermId word) {
    const WordRange anything = whole_range(store_.width(word), false);
    if (const auto value = store_.word_value(word)) return {*value, *value, 0};
    if (word.is_variable()) return range_of_variable(store_.tensor(word));
    const Operands in = store_.operands(word);
    const std::uint64_t constant = in.size() == 2 ? store_.word_value(in[1]).value_or(0) : 0;
    switch (store_.op(word)) {
      case Op::word_add: return sum(tighter(in[0]), tighter(in[1]));
      case Op::word_subtract: return sum(tighter(in[0]), scaled(tighter(in[1]), -1));
      case Op::word_multiply: {
        const std::int64_t factor = sign_extend(constant, store_.width(word));
        return factor != 0 && factor == static_cast<std::int32_t>(factor) ? scaled(tighter(in[0]), factor) : anything;
      }
      case Op::sign_extend: return of(in[0], true);
      case Op::concat: return sum(scaled(tighter(in[0]), __int128_t{1} << store_.width(in[1])), of(in[1], false));
      case Op::extract: {
        const WordRange whole = tighter(in[0]);
        const unsigned first = store_.first_bit(word);
        return first == 0 ? whole : WordRange{whole.low >> first, whole.high >> first};
      }
      case Op::divide_unsigned:
      case Op::divide_signed:
      case Op::remainder_unsigned:
      case Op::remainder_signed: return divided(store_.op(word), in[0], constant).value_or(anything);
      case Op::select: {
        const WordRange a = tighter(in[1]);
        const WordRange b = tighter(in[2]);
        return {std::min(a.low, b.low), std::max(a.high, b.high),
                common_step(common_step(a.step, b.step), a.low - b.low)};
      }
      default: return anything;
    }
  }

  std::optional<WordRange> divided(Op op, TermId dividend, std::uint64_t divisor) {
    if (sign_extend(divisor, store_.width(dividend)) <= 0) return std::nullopt;
    const WordRange x = of(dividend, op == Op::divide_signed || op == Op::remainder_signed);
    const __int128_t by = divisor;
    if (op <= Op::divide_signed) return WordRange{x.low / by, x.high / by};
    return WordRange{std::clamp<__int128_t>(x.low, 1 - by, 0), std::clamp<__int128_t>(x.high, 0, by - 1)};
  }

  const Store& store_;
  int effort_ = kNodesLookedAt;
};

/// The least and the most that a variable or a literal can be, with whether each is left out.
std::optional<std::pair<Bound, Bound>> bounds_of(const Store& store, TermId real) {
  if (const auto value = store.literal_value(real)) return std::pair(Bound{*value}, Bound{*value});
  if (!real.is_variable()) return std::nullopt;
  const Tensor& tensor = store.tensor(real);
  return std::pair(tensor.lower.value_or(Bound{-INFINITY}), tensor.upper.value_or(Bound{INFINITY}));
}

}  // namespace

WordRange range_of_word(const Store& store, TermId word, bool is_signed) {
  return RangeFinder(store).of(word, is_signed);
}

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

std::optional<std::pair<Number, Number>> range_of_constant(const Store& store, TermId real, Number error) {
  int effort = kNodesLookedAt;
  return range_within(store, real, error, effort);
}

}  // namespace kerneq::term
