// Simplifies arithmetic on words, and conversions between integers and reals.
//
// An operation on a choice among constants is done on each of them, so that flags and counters that came from
// comparisons turn back into conditions.
#include <bit>
#include <cmath>

#include "term/bounds.h"
#include "term/store.h"
#include "term/word_values.h"

namespace kerneq::term {
namespace {

bool is_bitwise(Op op) { return op == Op::word_and || op == Op::word_or || op == Op::word_xor; }
bool commutes(Op op) { return op == Op::word_add || op == Op::word_multiply || is_bitwise(op); }

}  // namespace

std::optional<TermId> Store::word_with_constant(Op op, TermId x, std::uint64_t constant) {
  const unsigned bits = width(x);
  const auto shift = static_cast<unsigned>(std::min<std::uint64_t>(constant, bits));
  switch (op) {
    case Op::word_subtract: return word_binary(Op::word_add, x, word(bits, -constant));
    case Op::word_add:
      if (constant == 0) return x;
      if (const auto inner = this->op(x) == op ? word_value(right(x)) : std::nullopt) {
        return word_binary(op, left(x), word(bits, *inner + constant));
      }
      return std::nullopt;
    case Op::word_multiply:
      if (constant > 1) return std::nullopt;
      return constant == 1 ? x : word(bits, 0);
    case Op::shift_left:
      if (shift == 0 || shift == bits) return shift == 0 ? x : word(bits, 0);
      x = extract(x, 0, bits - shift);
      return concat(x, word(shift, 0));
    case Op::shift_right_unsigned:
      return shift == bits ? word(bits, 0) : zero_extend(extract(x, shift, bits - shift), bits);
    case Op::shift_right_signed: {
      const unsigned kept = std::max(1U, bits - shift);
      return sign_extend(extract(x, bits - kept, kept), bits);
    }
    case Op::divide_unsigned:
      if (!std::has_single_bit(constant)) return std::nullopt;
      return word_with_constant(Op::shift_right_unsigned, x, std::countr_zero(constant));
    case Op::remainder_unsigned:
      return std::has_single_bit(constant) ? mask_bits(Op::word_and, x, constant - 1) : std::nullopt;
    case Op::word_xor: {
      // Flipping the sign of a small integer offsets it, as from a signed byte to an unsigned one.
      const bool is_small = bits > 1 && bits <= 8 && this->op(x) != Op::to_bits && this->op(x) != Op::concat;
      if (is_small && constant == std::uint64_t{1} << (bits - 1))
        return word_binary(Op::word_add, x, word(bits, constant));
      return mask_bits(op, x, constant);
    }
    default: return is_bitwise(op) ? mask_bits(op, x, constant) : std::nullopt;
  }
}

TermId Store::word_binary(Op op, TermId x, TermId y) {
  const unsigned bits = width(x);
  if (commutes(op) && (word_value(x) || (!word_value(y) && y < x))) std::swap(x, y);
  const auto a = word_value(x);
  const auto b = word_value(y);
  if (a && b) return word(bits, word_result(op, bits, *a, *b));

  const auto lifts = [&](TermId choice, TermId other) {
    const bool sign_trick = this->op(other) == Op::to_bits || constant_arms(other) == 2;
    return constant_arms(choice) > 1 &&
           (constant_arms(other) == 1 || (is_bitwise(op) && constant_arms(choice) == 2 && sign_trick));
  };
  if (lifts(x, y)) return on_each_arm(x, [&](TermId arm) { return word_binary(op, arm, y); });
  if (lifts(y, x)) return on_each_arm(y, [&](TermId arm) { return word_binary(op, x, arm); });
  if (const auto simpler = b ? word_with_constant(op, x, *b) : std::nullopt) return *simpler;
  if (x == y && (op == Op::word_and || op == Op::word_or)) return x;
  if (x == y && (op == Op::word_xor || op == Op::word_subtract) && !x.has(TermId::kMarked)) return word(bits, 0);
  if (const auto packed = overlay(op, x, y)) return *packed;
  return intern(op, Sort::word, x, y, bits);
}

TermId Store::compare_words(Op op, TermId x, TermId y) {
  if (op == Op::word_equal && (word_value(x) || (!word_value(y) && y < x))) std::swap(x, y);
  const auto a = word_value(x);
  const auto b = word_value(y);
  if (a && b) return word_result(op, width(x), *a, *b) != 0 ? kTrue : kFalse;
  if (x == y) return op == Op::word_equal ? kTrue : kFalse;
  if (b && constant_arms(x) > 1) return on_each_arm(x, [&](TermId arm) { return compare_words(op, arm, y); });
  if (a && constant_arms(y) > 1) return on_each_arm(y, [&](TermId arm) { return compare_words(op, x, arm); });
  if (op == Op::word_equal && b && this->op(x) == Op::concat) {
    const unsigned low = width(right(x));
    const TermId high_matches = compare_words(op, left(x), word(width(left(x)), *b >> low));
    return both(high_matches, compare_words(op, right(x), word(low, *b)));
  }
  if (op == Op::word_equal && b && this->op(x) == Op::sign_extend) {
    const unsigned narrow = width(left(x));
    const bool fits = kerneq::sign_extend(*b, narrow) == kerneq::sign_extend(*b, width(x));
    return fits ? compare_words(op, left(x), word(narrow, *b)) : kFalse;
  }
  TermId whole = b ? x : y;
  if (this->op(whole) == Op::extract && first_bit(whole) + width(whole) == width(left(whole))) whole = left(whole);
  if (op != Op::word_equal && (a || b) && this->op(whole) == Op::to_bits) {
    // Four comparisons test the sign bit: x < 0 and -1 < y, and their unsigned twins.
    const std::uint64_t edge = op == Op::less_signed ? 0 : std::uint64_t{1} << (width(x) - 1);
    if (b == edge || a == ((edge - 1) & low_mask(width(x)))) {
      const TermId is_negative = make(Op::less, left(whole), kZero);
      return b.has_value() == (op == Op::less_signed) ? is_negative : negation(is_negative);
    }
  }
  if (!x.has(TermId::kFlags) && !y.has(TermId::kFlags)) {
    const WordRange first = range_of_word(*this, x, op != Op::less_unsigned);
    const WordRange second = range_of_word(*this, y, op != Op::less_unsigned);
    if (first.high < second.low) return op == Op::word_equal ? kFalse : kTrue;
    if (op == Op::word_equal ? first.low > second.high : first.low >= second.high) return kFalse;
  }
  return intern(op, Sort::truth, x, y);
}

TermId Store::word_to_real(Op op, TermId word) {
  constexpr Number kExactInDouble = 0x1p53L;
  if (const auto bits = word_value(word)) {
    const Number value = op == Op::from_signed ? Number(kerneq::sign_extend(*bits, width(word))) : Number(*bits);
    if (std::fabs(value) <= kExactInDouble) return literal(Type::f64, static_cast<double>(value));
  }
  if (constant_arms(word) > 1) return on_each_arm(word, [&](TermId arm) { return word_to_real(op, arm); });
  if (this->op(word) == Op::concat && word_value(left(word)) == 0U) return word_to_real(Op::from_unsigned, right(word));
  if (this->op(word) == Op::sign_extend && op == Op::from_signed) return word_to_real(op, left(word));
  return intern(op, Sort::real, word);
}

TermId Store::to_integer(Op op, TermId real, unsigned width) {
  real = exact(real);
  const bool is_signed = op == Op::to_signed;
  if (const auto value = literal_value(real)) {
    const auto most = static_cast<Number>(low_mask(width - (is_signed ? 1 : 0)));
    const Number clamped = std::isnan(*value) ? 0 : std::clamp<Number>(*value, is_signed ? -most - 1 : 0, most);
    return word(width, encode(is_signed ? Type::i64 : Type::u64, clamped));
  }
  if (real.has(TermId::kNonFinite) || constant_arms(real) > 1) {
    return on_each_arm(real, [&](TermId arm) { return to_integer(op, arm, width); });
  }
  if (this->op(real) == (is_signed ? Op::from_signed : Op::from_unsigned) && this->width(left(real)) <= width) {
    return is_signed ? sign_extend(left(real), width) : zero_extend(left(real), width);
  }
  return intern(op, Sort::word, real, {}, width);
}

}  // namespace kerneq::term
