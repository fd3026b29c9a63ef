#include "certify/evaluation.h"

#include <algorithm>

#include "base/strides.h"
#include "term/stamp.h"

namespace kerneq::certify {
namespace {

using term::Op;
using term::Sort;
using term::TermId;
using Bits = std::optional<std::uint64_t>;

/// Half the least f32: an exponential below it is 0 on the machine.
constexpr double kUnderflow = 0x1p-150;

Interval around(Number value) {
  const auto near = static_cast<double>(value);
  return widened(Interval::of(near), near == value ? 0 : 0x1p-51);
}

/// With no greatest exponent.
double rounded_as(Type format, Rounding rounding, double x) {
  if (x == 0 || !std::isfinite(x)) return x;
  const Number unit = std::max(std::ldexp(1.0L, std::ilogb(x) + 1 - precision(format)), decode(format, 1));
  return static_cast<double>(round_to_integer(x / unit, rounding) * unit);
}

Interval rounded_as(term::Stamp stamp, Interval x) {
  if (!x.is_number()) return x;
  // No error at all is among those that an approximate operation may have.
  const bool is_ieee = stamp.accuracy == term::Accuracy::rounded;
  const Type format = stamp.accuracy == term::Accuracy::tf32 ? Type::bf16 : stamp.format;
  const Interval held{rounded_as(format, is_ieee ? stamp.rounding : Rounding::down, x.low),
                      rounded_as(format, is_ieee ? stamp.rounding : Rounding::up, x.high)};
  const Number least_normal = decode(format, std::uint64_t{1} << (precision(format) - 1));
  return stamp.flushes && magnitude(x).low < least_normal ? hull(held, Interval::of(0)) : held;
}

/// As SMT-LIB defines them. The caller cuts the result to its width.
std::uint64_t on_words(Op op, std::uint64_t x, std::uint64_t y, unsigned width) {
  const __int128_t a = sign_extend(x, width);
  const __int128_t b = sign_extend(y, width);
  switch (op) {
    case Op::word_add: return x + y;
    case Op::word_subtract: return x - y;
    case Op::word_multiply: return x * y;
    case Op::word_and: return x & y;
    case Op::word_or: return x | y;
    case Op::word_xor: return x ^ y;
    case Op::shift_left: return y < 64 ? x << y : 0;
    case Op::shift_right_unsigned: return y < 64 ? x >> y : 0;
    case Op::shift_right_signed: return static_cast<std::uint64_t>(a >> std::min<std::uint64_t>(y, 64));
    case Op::divide_unsigned: return y != 0 ? x / y : low_mask(64);
    case Op::divide_signed: return static_cast<std::uint64_t>(b != 0 ? a / b : a < 0 ? 1 : -1);
    case Op::remainder_unsigned: return y != 0 ? x % y : x;
    case Op::remainder_signed: return static_cast<std::uint64_t>(b != 0 ? a % b : a);
    case Op::concat: return x << width | y;
    case Op::word_equal: return x == y ? 1 : 0;
    case Op::less_unsigned: return x < y ? 1 : 0;
    case Op::less_signed: return a < b ? 1 : 0;
    default: throw Undecided("the certifier does not know an operator on words");
  }
}

Bits as_integer(Interval x, bool is_signed, unsigned width) {
  if (x.is_nan()) return 0;
  const auto most = static_cast<Number>(low_mask(is_signed ? width - 1 : width));
  const auto saturated = [&](Number end) { return std::clamp<Number>(end, is_signed ? -most - 1 : 0, most); };
  if (x.is_doubt() || saturated(x.low) != saturated(x.high)) return std::nullopt;
  return encode(is_signed ? Type::i64 : Type::u64, saturated(x.low));
}

Bits as_bits(Interval x, Type format) {
  if (!x.is_point()) return std::nullopt;
  const std::uint64_t bits = encode(format, x.is_zero() ? 0 : x.low);
  return decode(format, bits) == x.low ? Bits(bits) : std::nullopt;
}

}  // namespace

class Evaluation::Pass {
 public:
  Pass(Evaluation& owner, const Arithmetic& arithmetic, const Reader& reader)
      : owner_(owner), store_(owner.store_), arithmetic_(arithmetic), reader_(reader) {}

  Value operator()(TermId term) {
    if (term.is_variable()) return of(term);
    const Op op = store_.op(term);
    const bool is_decision = term.sort() != Sort::real || op == Op::floor || op == Op::rint || op == Op::round;
    if (is_decision && !arithmetic_.decisions.empty()) return arithmetic_.decisions[decided_++];
    Value value = op == Op::sum                          ? sum_of_products(term)
                  : op == Op::constant || op == Op::mark ? leaf(term)
                                                         : operation(term);
    for (auto [fold, end] = arithmetic_.folds.equal_range(term); fold != end; ++fold)
      value.real = hull(value.real, Interval::of(fold->second));
    if (term.sort() == Sort::real) value.real = arithmetic_.grid.rounded(value.real);
    if (term.sort() == Sort::word && value.bits) *value.bits &= low_mask(store_.width(term));
    if (is_decision) owner_.decisions_.push_back(value);
    return value;
  }

 private:
  [[nodiscard]] Value input(TermId anchor, std::int64_t position) const {
    if (reader_) reader_({store_.tensor_index(anchor), position});
    return owner_.input(anchor, position);
  }
  [[nodiscard]] Value of(TermId operand) const {
    return operand.is_variable() ? input(operand, owner_.values_.element(operand)) : owner_.values_[operand];
  }

  [[nodiscard]] Value leaf(TermId term) const {
    if (store_.op(term) == Op::mark) return {};
    if (term.sort() == Sort::truth) return {.bits = term == term::kTrue ? 1 : 0};
    const std::optional<double> literal = store_.literal_value(term);
    if (!literal) return {.bits = store_.word_value(term)};
    Interval value = Interval::of(*literal);
    for (const decide::Proof::Reading& reading : arithmetic_.readings) {
      if (std::isfinite(reading.number) && reading.format == store_.format(term) &&
          std::fabs(reading.literal) == std::fabs(*literal))
        value = hull(value, widened(around(std::copysign(reading.number, *literal)), 0x1p-50));
    }
    return {value};
  }

  [[nodiscard]] Value exponential(Op op, Interval x) const {
    Interval result = function(op, x);
    const auto is_mask = [](const decide::Proof::Reading& reading) { return std::isinf(reading.number); };
    if (result.low < kUnderflow && std::ranges::any_of(arithmetic_.readings, is_mask)) result.low = 0;
    return {result};
  }

  Value total(const Sum& sum) {
    sums_.push_back(sum);
    return {.real = sum.on(arithmetic_.grid), .sum = static_cast<std::uint32_t>(sums_.size() - 1)};
  }

  /// A chain of additions is one sum, since atomics may come in another order on the machine.
  void add_to(Sum& sum, const Value& addend) const {
    if (addend.sum != 0) return sum.add(sums_[addend.sum]);
    sum.add(addend.real);
  }

  Value sum_of_products(TermId term) {
    Sum sum;
    bool rests_on_zero = false;
    for (const term::Run& run : store_.runs(term)) {
      for (std::uint32_t i = 0; i < run.count; ++i) {
        const Value left = of(run.left_at(i));
        const Value right = of(run.right_at(i));
        rests_on_zero |= left.rests_on_zero || right.rests_on_zero;
        if (run.right_at(i) == term::kOne) {
          add_to(sum, left);
        } else {
          sum.add(product(left.real, right.real));
        }
      }
    }
    Value value = total(sum);
    value.rests_on_zero = rests_on_zero;
    return value;
  }

  static Value chosen(const Value& condition, const Value& then, const Value& otherwise) {
    Value value = condition.bits == 1U ? then : otherwise;
    if (!condition.bits) {
      value = {hull(then.real, otherwise.real), then.bits == otherwise.bits ? then.bits : std::nullopt,
               then.rests_on_zero || otherwise.rests_on_zero};
    }
    value.rests_on_zero |= condition.rests_on_zero;
    return value;
  }

  Value operation(TermId term) {
    const term::Operands in = store_.operands(term);
    const Value x = of(in.front());
    const Value y = of(in.back());
    if (store_.op(term) == Op::select) return chosen(x, of(in[1]), y);
    Value value = operation(term, in, x, y);
    value.rests_on_zero |= x.rests_on_zero || y.rests_on_zero;
    return value;
  }

  Value operation(TermId term, const term::Operands& in, const Value& x, const Value& y) {
    const Op op = store_.op(term);
    const bool is_same = in.front() == in.back();
    switch (op) {
      case Op::rounded:
      case Op::stamp: return {x.real};
      case Op::element: {
        const TermId anchor = in.front();
        const std::uint64_t position = static_cast<std::uint64_t>(owner_.values_.element(anchor)) + y.bits.value_or(0);
        const bool is_inside = y.bits && position < static_cast<std::uint64_t>(storage_size(store_.tensor(anchor)));
        return is_inside ? input(anchor, static_cast<std::int64_t>(position)) : Value{};
      }
      case Op::add:
      case Op::subtract: {
        if (op == Op::subtract && is_same && x.real.is_finite()) return {Interval::of(0)};
        Sum sum;
        add_to(sum, x);
        add_to(sum, op == Op::add ? y : Value{-y.real});
        return total(sum);
      }
      case Op::multiply: return {is_same ? product(magnitude(x.real), magnitude(x.real)) : product(x.real, y.real)};
      case Op::divide: return {quotient(x.real, y.real, arithmetic_.zero), {}, y.real.is_zero() && !x.real.is_zero()};
      case Op::pow: return {power(x.real, y.real, arithmetic_.zero), {}, x.real.is_zero() && y.real.low < 0};
      case Op::negate: return {-x.real};
      case Op::max: return {maximum(x.real, y.real)};
      case Op::min: return {-maximum(-x.real, -y.real)};
      case Op::abs: return {magnitude(x.real)};
      case Op::exp:
      case Op::exp2: return exponential(op, x.real);
      case Op::round: return {rounded_as(term::Stamp::of(y.bits.value_or(0)), x.real)};
      case Op::to_signed:
      case Op::to_unsigned: return {.bits = as_integer(x.real, op == Op::to_signed, store_.width(term))};
      case Op::to_bits: return {.bits = as_bits(x.real, store_.format(term))};
      case Op::logical_not: return {.bits = x.bits ? Bits(1 - *x.bits) : std::nullopt};
      case Op::logical_and: return x.bits == 0U || y.bits == 1U ? x : x.bits || y.bits ? y : Value{};
      case Op::logical_or: return x.bits == 1U || y.bits == 0U ? x : x.bits || y.bits ? y : Value{};
      case Op::less:
      case Op::less_equal:
      case Op::equal:
      case Op::differs:
        if (is_same && x.real.is_number()) return {.bits = op == Op::less_equal || op == Op::equal ? 1 : 0};
        return {.bits = compared(op, x.real, y.real)};
      default: return in.front().sort() == Sort::real ? Value{function(op, x.real)} : of_words(term, x.bits, y.bits);
    }
  }

  [[nodiscard]] Value of_words(TermId term, Bits x, Bits y) const {
    if (!x || !y) return {};
    const unsigned width = store_.width(store_.operands(term).back());
    switch (const Op op = store_.op(term)) {
      case Op::from_signed: return {around(static_cast<Number>(sign_extend(*x, width)))};
      case Op::from_unsigned: return {around(static_cast<Number>(*x))};
      case Op::from_bits: return {around(decode(store_.format(term), *x))};
      case Op::extract: return {.bits = *x >> store_.first_bit(term)};
      case Op::sign_extend: return {.bits = static_cast<std::uint64_t>(sign_extend(*x, width))};
      default: return {.bits = on_words(op, *x, *y, width)};
    }
  }

  Evaluation& owner_;
  const term::Store& store_;
  const Arithmetic& arithmetic_;
  const Reader& reader_;
  std::size_t decided_ = 0;
  std::vector<Sum> sums_{1};
};

Evaluation::Evaluation(const term::RolledCone& cone, const Point& point, const Arithmetic& arithmetic,
                       const Reader& reader)
    : store_(cone.store()), point_(point), grid_(arithmetic.grid), values_(cone) {
  values_.fill(Pass(*this, arithmetic, reader));
}

Value Evaluation::input(TermId anchor, std::int64_t position) const {
  const Number value = point_.value({store_.tensor_index(anchor), position});
  if (anchor.sort() == Sort::real) return {grid_.rounded(around(value))};
  return {.bits = encode(store_.tensor(anchor).type, value)};
}

Value Evaluation::operator[](TermId root) const {
  return root.is_variable() ? input(root, root.offset()) : values_[root];
}

}  // namespace kerneq::certify
