#include "exec/cta/values.h"

#include <cmath>
#include <limits>

#include "base/budget.h"
#include "base/microscaling.h"
#include "term/shallow.h"
#include "term/word_values.h"

namespace kerneq::exec {

using term::Op;
using term::TermId;

TermId Values::real_slowly(const Value& value, Type format) {
  if (value.is_float() && value.tag.format == format) {
    if (value.tag.kind == Kind::product) return store_.make(Op::multiply, couple::first(value), couple::second(value));
    return value.tag.kind == Kind::sum ? accumulators_.intern(Accumulator(value.bits)) : store_.exact(value.term());
  }
  if (value == Value{}) return term::kZero;
  const auto bits = known_bits(value);
  if (!bits) {
    note_format(format);
    return store_.from_bits(word(value, bit_size(format)), format);
  }
  if (*bits == 0) return term::kZero;
  if (*bits != last_literal_.bits || format != last_literal_.format) {
    last_literal_ = {*bits, format, store_.literal(format, static_cast<double>(decode(format, *bits)))};
  }
  return last_literal_.term;
}

TermId Values::word(const Value& value, unsigned width) {
  if (const auto bits = known_bits(value)) return store_.word(width, *bits);
  drifts_.pin(value.tag.drift);
  if (value.tag.kind == Kind::word) return value.term();
  if (value.tag.kind == Kind::pair) {
    const TermId high = store_.to_bits(couple::second(value), value.tag.format);
    return store_.make(Op::concat, high, store_.to_bits(couple::first(value), value.tag.format));
  }
  if (value.is_float()) {
    const TermId bits = store_.to_bits(real(value, value.tag.format), value.tag.format);
    if (store_.word_value(bits) == 0U) store_.note(term::kSignOfZero);
    return bits;
  }
  const TermId one = store_.word(1, 1);
  return store_.select(value.term(), one, store_.word(1, 0));
}

TermId Values::truth(const Value& value) {
  if (const auto bits = known_bits(value)) return *bits != 0 ? term::kTrue : term::kFalse;
  return value.term();
}

TermId Values::element(const Value& value, Type type) {
  if (!is_float(type)) return word(value, bit_size(type));
  if (value.is_concrete() && value.bits == std::uint64_t{1} << (bit_size(type) - 1))  // a later launch may see its sign
    return store_.rounded(real(value, type), store_.word(bit_size(type), value.bits));
  return value.tag.kind == Kind::rounded && value.tag.format == type ? value.term() : real(value, type);
}

Value Values::of_real(TermId real, Type format) {
  const Op op = store_.op(real);
  if (op == Op::constant && !real.has(TermId::kNonFinite))
    return of_rounded(real, format, encode(format, store_.literal_value(real).value_or(0)));
  if (op == Op::constant) return {encode(format, store_.literal_value(real).value_or(0))};
  return {real.bits(), Tag::of(op == Op::rounded ? Kind::rounded : Kind::real, format)};
}

Value Values::of_rounded(TermId exact, Type format, std::uint64_t bits) {
  if (exact.has(TermId::kNonFinite)) return of_real(exact, format);
  if (store_.op(exact) == Op::constant && exact == real({bits}, format)) return {bits};
  if (store_.arithmetic() != term::Arithmetic::exact) {
    const auto machine = static_cast<double>(decode(format, bits));
    // An infinity would not stay an operand, so the largest double stands for it.
    const double finite = std::isfinite(machine) ? machine : std::copysign(std::numeric_limits<double>::max(), machine);
    exact = store_.make(Op::stamp, exact, store_.literal(Type::f64, finite));
  }
  return of_real(store_.rounded(exact, store_.word(bit_size(format), bits)), format);
}

Value Values::stamped(const Value& value, term::Stamp stamp) {
  return of_real(store_.make(Op::stamp, real(value, stamp.format), store_.word(64, stamp.bits())), stamp.format);
}

/// A concrete bf16 keeps its machine value when it becomes the upper half of an f32, and an e5m2 in an f16.
std::optional<Value> Values::widened(TermId word) {
  const TermId upper = store_.left(word);
  if (store_.op(upper) != Op::to_bits || store_.op(store_.left(upper)) != Op::rounded) return std::nullopt;
  const Type narrow = store_.format(upper);
  const bool is_half = store_.word_value(store_.right(word)) == 0U && store_.width(word) == 2 * bit_size(narrow);
  if (!is_half || (narrow != Type::bf16 && narrow != Type::e5m2)) return std::nullopt;
  const TermId rounded = store_.left(upper);
  const std::uint64_t bits = store_.payload(store_.right(rounded)) << bit_size(narrow);
  const Type wide = narrow == Type::bf16 ? Type::f32 : Type::f16;
  return of_real(store_.rounded(store_.exact(rounded), store_.word(bit_size(wide), bits)), wide);
}

Value Values::of_word(TermId word) {
  switch (store_.op(word)) {
    case Op::constant: return {store_.word_value(word).value_or(0)};
    case Op::to_bits: return of_real(store_.operands(word)[0], store_.format(word));
    case Op::concat:
      if (const auto wide = widened(word)) return *wide;
      [[fallthrough]];
    default:
      if (store_.width(word) == 1) return of_truth(store_.make(Op::word_equal, word, store_.word(1, 1)));
      return {word.bits(), {.kind = Kind::word}};
  }
}

Value Values::of_truth(TermId truth) {
  if (truth == term::kTrue || truth == term::kFalse) return {truth == term::kTrue ? 1U : 0U};
  return {truth.bits(), {.kind = Kind::truth}};
}

/// The value as a real, if that loses nothing: the reals have no -0, and one NaN.
std::optional<TermId> Values::as_real_too(const Value& value, Type format) {
  const TermId candidate = arm(value, format);
  if (store_.op(candidate) == Op::from_bits && !is_microscaling(store_.format(candidate))) return std::nullopt;
  if (value.is_concrete() && store_.word_value(store_.to_bits(candidate, format)) != value.bits) return std::nullopt;
  return candidate;
}

Value Values::select(TermId condition, const Value& then, const Value& otherwise, unsigned width) {
  if (condition == term::kTrue || then == otherwise) return then;
  if (condition == term::kFalse) return otherwise;
  if (width == 1) return of_truth(store_.select(condition, truth(then), truth(otherwise)));
  if (then.is_float() || otherwise.is_float()) {
    const Type format = then.is_float() ? then.tag.format : otherwise.tag.format;
    const auto a = as_real_too(then, format);
    const auto b = as_real_too(otherwise, format);
    if (a && b) return of_result(store_.select(condition, *a, *b), format);
  }
  const TermId chosen = word(then, width);
  Value result = of_word(store_.select(condition, chosen, word(otherwise, width)));
  result.tag.allocation = then.tag.allocation == otherwise.tag.allocation ? then.tag.allocation : kAnyAllocation;
  return result;
}

Value Values::extract_slowly(const Value& value, unsigned width, unsigned first_bit, unsigned bits) {
  if (value.is_concrete() && first_bit == 0 && bits > 1) return {value.bits & low_mask(bits), value.tag};
  if (const auto known = known_bits(value)) return {*known >> first_bit & low_mask(bits)};
  Value part = of_word(store_.extract(word(value.with(Drift::none), width), first_bit, bits));
  if (first_bit == 0 && !part.is_float() && bits > 1) {
    part.tag.allocation = value.tag.allocation;
    return part.with(value.tag.drift);
  }
  drifts_.pin(value.tag.drift);
  return part;
}

Value Values::concat_slowly(const Value& high, unsigned high_width, const Value& low, unsigned low_width) {
  if (high.is_concrete() && low.is_concrete()) {
    // Adjacent parts of one drifting integer have its drift.
    const std::uint64_t bits = high.bits << low_width | low.bits;
    const auto* shift = std::get_if<atom::Operation>(&drifts_.entries()[static_cast<std::size_t>(high.tag.drift)].atom);
    if (shift != nullptr && shift->op == Op::shift_right_unsigned && shift->width >= high_width + low_width &&
        shift->values[1] == low_width && shift->drifts == std::array{low.tag.drift, Drift::none} &&
        (shift->values[0] & low_mask(high_width + low_width)) == bits)
      return {bits, low.tag};
    return {known_bits(high).value_or(0) << low_width | known_bits(low).value_or(0),
            {.allocation = low.tag.allocation}};
  }
  // Packing must not round, so a concrete float goes in by its exact value, and takes its machine value along.
  const auto field = [&](const Value& value, unsigned width) {
    return value.is_float() ? store_.to_bits(element(value, value.tag.format), value.tag.format) : word(value, width);
  };
  const TermId upper = field(high, high_width);
  Value whole = of_word(store_.make(Op::concat, upper, field(low, low_width)));
  if (whole.tag.kind == Kind::word) whole.tag.allocation = low.tag.allocation;
  return whole;
}

Value Values::word_operation(Op op, const Value& x, const Value& y, unsigned width) {
  const auto a = known_bits(x);
  const auto b = known_bits(y);
  if (a && b) return {term::word_result(op, width, *a, *b)};
  if (width == 1 && op == Op::word_and) return of_truth(store_.both(truth(x), truth(y)));
  if (width == 1 && op == Op::word_or) return of_truth(store_.either(truth(x), truth(y)));
  if (width == 1 && op == Op::word_xor) return of_truth(store_.select(truth(x), store_.negation(truth(y)), truth(y)));
  const TermId left = word(x, width);
  const TermId result = store_.make(op, left, word(y, width));
  return result.sort() == term::Sort::truth ? of_truth(result) : of_word(result);
}

Value Values::start_sum(Type format, const Value& sum, TermId left, TermId right) {
  const TermId base = real(sum, format);
  // Only -0 changes when a zero is added to it.
  if (term::vanishes(left, right)) return base == term::kZero && sum != Value{} ? of_result(base, format) : sum;
  if (TermId(base.bits() | left.bits() | right.bits()).has(TermId::kNonFinite)) {
    return of_real(store_.make(Op::add, base, store_.make(Op::multiply, left, right)), format);
  }
  return {static_cast<std::uint64_t>(accumulators_.start(base, left, right)), Tag::of(Kind::sum, format)};
}

bool Values::may_be_nan(TermId real) const {
  return store_.split(real).nan != term::kFalse || store_.op(real) == Op::from_bits;
}

Value Values::combine_floats(const Update& update, const Value& old, const Value& operand) {
  const Op op = update.op == Update::Op::add ? Op::add : update.op == Update::Op::min ? Op::min : Op::max;
  const TermId left = real(old, update.type);
  const TermId right = real(operand, update.type);
  if (update.on_bits && (may_be_nan(left) || may_be_nan(right)))
    throw Undecided("integer atomics take the maximum or minimum of floats, of which one may be NaN");
  TermId result = store_.make(op, left, right);
  for (const TermId each : {left, right}) {
    if (!update.on_bits || !term::may_be_undefined(store_, each)) continue;
    if (update.type == Type::f64)
      throw Undecided("integer atomics take the maximum or minimum of f64 values, of which one may be NaN");
    // The NaN that an operation makes is 0x7fffffff: above every number, so a minimum passes over it as `min` does.
    const TermId value = store_.split(each).finite;
    if (op == Op::max) result = store_.select(store_.make(Op::equal, each, each), result, value);
  }
  return of_real(result, update.type);
}

/// The bits of floats that are not negative order as the floats do, which is how kernels take an atomic maximum.
std::optional<Type> Values::orders_as_floats(const Update& update, const Value& a, const Value& b) {
  if (!update.is_extremum() || !(a.is_float() || b.is_float())) return std::nullopt;
  const Type format = a.is_float() ? a.tag.format : b.tag.format;
  const auto x = as_real_too(a, format);
  const auto y = as_real_too(b, format);
  if (!x || !y || *x == term::kNaN || *y == term::kNaN) return std::nullopt;
  // -0 is the least signed integer, and the greatest unsigned one that is not a negative float.
  const bool is_x_clear = term::is_plainly_unsigned(store_, *x);
  const bool is_y_clear = term::is_plainly_unsigned(store_, *y);
  const bool are_non_negative = term::is_plainly_non_negative(store_, *x) && term::is_plainly_non_negative(store_, *y);
  const bool orders =
      is_signed_integer(update.type) ? is_x_clear || is_y_clear || are_non_negative : is_x_clear && is_y_clear;
  return orders ? std::optional(format) : std::nullopt;
}

Value Values::combine(const Update& update, const Value& old, const Value& operand, unsigned width) {
  if (const unsigned half = width / 2; half >= bit_size(update.type)) {
    const auto part = [&](unsigned first) {
      const Value before = extract(old, width, first, half);
      return combine(update, before, extract(operand, width, first, half), half);
    };
    const Value high = part(half);
    return concat(high, half, part(0), half);
  }
  if (is_float(update.type)) return combine_floats(update, old, operand);
  if (const auto format = orders_as_floats(update, old, operand))
    return combine_floats({.op = update.op, .type = *format, .on_bits = true}, old, operand);
  switch (update.op) {
    case Update::Op::lock: return old;
    case Update::Op::add: return word_operation(Op::word_add, old, operand, width);
    case Update::Op::bit_and: return word_operation(Op::word_and, old, operand, width);
    case Update::Op::bit_or: return word_operation(Op::word_or, old, operand, width);
    case Update::Op::bit_xor: return word_operation(Op::word_xor, old, operand, width);
    default: {
      const Op less = is_signed_integer(update.type) ? Op::less_signed : Op::less_unsigned;
      const TermId grows = truth(word_operation(less, old, operand, width));
      return update.op == Update::Op::max ? select(grows, operand, old, width) : select(grows, old, operand, width);
    }
  }
}

TermId Values::may_differ(const Value& a, const Value& b, unsigned width) {
  if (a == b) return term::kFalse;
  if (a.is_float() || b.is_float()) {
    const Type format = a.is_float() ? a.tag.format : b.tag.format;
    const TermId first = real(a, format);
    return marks_.may_differ(first, real(b, format));
  }
  const TermId first = word(a, width);
  const TermId second = word(b, width);
  for (const TermId packed : {first, second}) {
    if (store_.op(packed) != Op::concat) continue;
    const unsigned low = store_.width(store_.operands(packed)[1]);
    const auto part = [&](unsigned from, unsigned bits) {
      const Value one = extract(a, width, from, bits);
      return may_differ(one, extract(b, width, from, bits), bits);
    };
    const TermId high = part(low, width - low);
    return store_.either(high, part(0, low));
  }
  return marks_.may_differ(first, second);
}

}  // namespace kerneq::exec
