// The rules for arithmetic on words, and for conversions between integers and reals. Of two operands that commute, a
// constant is the second.
//
// An operation on a choice among constants is done on each of them, so that flags and counters that came from
// comparisons turn back into conditions.
#include <bit>
#include <cmath>

#include "term/bounds.h"
#include "term/rules.h"
#include "term/word_values.h"

namespace kerneq::term {
namespace {

// match:  an operation on two constants
Rewritten fold_words(Store& store, const Application& a) {
  const auto x = store.word_value(a.x);
  const auto y = x ? store.word_value(a.y) : std::nullopt;
  if (!x || !y) return std::nullopt;
  const std::uint64_t result = word_result(a.op, store.width(a.x), *x, *y);
  return a.width == 0 ? truth(result != 0) : store.word(a.width, result);
}

// match:  an operation on a choice among constants, and a constant; or a flag that sets a float's sign
// result: a choice among the results
Rewritten compute_each_choice(Store& store, const Application& a) {
  const bool is_bitwise = a.op == Op::word_and || a.op == Op::word_or || a.op == Op::word_xor;
  const auto lifts = [&](TermId choice, TermId other) {
    const unsigned arms = store.constant_arms(choice);
    const bool sign_trick = store.op(other) == Op::to_bits || store.constant_arms(other) == 2;
    return arms > 1 && (store.constant_arms(other) == 1 || (is_bitwise && arms == 2 && sign_trick));
  };
  if (lifts(a.x, a.y)) return into_arms(store, a, &Application::x);
  return lifts(a.y, a.x) ? Rewritten(into_arms(store, a, &Application::y)) : std::nullopt;
}

// match:  a conversion or a field of a choice among constants, or of a real that may not be finite
// result: a choice among the results
Rewritten convert_each_choice(Store& store, const Application& a) {
  const bool is_choice = store.constant_arms(a.x) > 1 || (a.x.has(TermId::kNonFinite) && store.op(a.x) == Op::select);
  return is_choice ? Rewritten(into_arms(store, a, &Application::x)) : std::nullopt;
}

// match:  x - c, x + 0, or (x + b) + c
// result: x + -c, x, or x + (b + c)
Rewritten gather_offsets(Store& store, const Application& a) {
  const auto constant = store.word_value(a.y);
  if (!constant) return std::nullopt;
  if (a.op == Op::word_subtract) return store.make(Op::word_add, a.x, store.word(a.width, -*constant));
  if (*constant == 0) return a.x;
  const auto inner = store.op(a.x) == Op::word_add ? store.word_value(store.right(a.x)) : std::nullopt;
  return inner ? Rewritten(store.make(a.op, store.left(a.x), store.word(a.width, *inner + *constant))) : std::nullopt;
}

// match:  x * 0, or x * 1
Rewritten trivial_product(Store& store, const Application& a) {
  const std::uint64_t constant = store.word_value(a.y).value_or(2);
  return constant > 1 ? std::nullopt : Rewritten(constant == 1 ? a.x : a.y);
}

// match:  a shift by a constant
// result: a field of the word, extended
Rewritten shift_as_field(Store& store, const Application& a) {
  const auto constant = store.word_value(a.y);
  if (!constant) return std::nullopt;
  const auto shift = static_cast<unsigned>(std::min<std::uint64_t>(*constant, a.width));
  if (a.op == Op::shift_right_signed) {
    const unsigned kept = std::max(1U, a.width - shift);
    return store.sign_extend(store.extract(a.x, a.width - kept, kept), a.width);
  }
  if (shift == 0 || shift == a.width) return shift == 0 ? a.x : store.word(a.width, 0);
  if (a.op == Op::shift_right_unsigned) return store.zero_extend(store.extract(a.x, shift, a.width - shift), a.width);
  const TermId kept = store.extract(a.x, 0, a.width - shift);
  return store.make(Op::concat, kept, store.word(shift, 0));
}

// match:  x / 2^k or x % 2^k, unsigned
// result: a shift or a mask
Rewritten power_of_two_divisor(Store& store, const Application& a) {
  const std::uint64_t divisor = store.word_value(a.y).value_or(0);
  if (!std::has_single_bit(divisor)) return std::nullopt;
  return a.op == Op::divide_unsigned
             ? store.make(Op::shift_right_unsigned, a.x, store.word(a.width, std::countr_zero(divisor)))
             : store.make(Op::word_and, a.x, store.word(a.width, divisor - 1));
}

// match:  x ^ its top bit, for a small integer
// result: x + that bit, as from a signed byte to an unsigned one
Rewritten flip_as_offset(Store& store, const Application& a) {
  const bool is_small = a.width > 1 && a.width <= 8 && store.op(a.x) != Op::to_bits && store.op(a.x) != Op::concat;
  if (!is_small || store.word_value(a.y) != std::uint64_t{1} << (a.width - 1)) return std::nullopt;
  return store.make(Op::word_add, a.x, a.y);
}

// match:  x & x, x | x, x ^ x, x - x, or x compared with itself
Rewritten same_words(Store& store, const Application& a) {
  if (a.x != a.y) return std::nullopt;
  if (a.width == 0) return truth(a.op == Op::word_equal);
  if (a.op == Op::word_and || a.op == Op::word_or) return a.x;
  return a.x.has(TermId::kMarked) ? std::nullopt : Rewritten(store.word(a.width, 0));
}

// match:  concat(high, low) == c, or sign_extend(x) == c
// result: a test of each field, or of x
Rewritten equal_by_fields(Store& store, const Application& a) {
  const auto constant = store.word_value(a.y);
  const Op op = store.op(a.x);
  if (!constant || (op != Op::concat && op != Op::sign_extend)) return std::nullopt;
  const Operands in = store.operands(a.x);
  const auto matches = [&](TermId field, std::uint64_t bits) {
    return store.make(Op::word_equal, field, store.word(store.width(field), bits));
  };
  if (op == Op::sign_extend) {
    const bool fits = sign_extend(*constant, store.width(in[0])) == sign_extend(*constant, store.width(a.x));
    return fits ? matches(in[0], *constant) : kFalse;
  }
  const TermId high_matches = matches(in[0], *constant >> store.width(in[1]));
  return store.both(high_matches, matches(in[1], *constant));
}

// match:  x < 0 or -1 < x, or their unsigned twins, where x is the top of a float's bits
// result: a test of the sign bit
Rewritten sign_test(Store& store, const Application& a) {
  const auto x = store.word_value(a.x);
  const auto y = store.word_value(a.y);
  const TermId tested = y ? a.x : a.y;
  const unsigned width = store.width(tested);
  const bool is_top =
      store.op(tested) == Op::extract && store.first_bit(tested) + width == store.width(store.left(tested));
  if (store.op(is_top ? store.left(tested) : tested) != Op::to_bits || width == 1) return std::nullopt;
  const std::uint64_t edge = a.op == Op::less_signed ? 0 : std::uint64_t{1} << (width - 1);
  if (y != edge && x != ((edge - 1) & low_mask(width))) return std::nullopt;
  const TermId is_set = store.make(Op::word_equal, store.extract(tested, width - 1, 1), store.word(1, 1));
  return y.has_value() == (a.op == Op::less_signed) ? is_set : store.negation(is_set);
}

// match:  a comparison of words
// if:     their ranges settle it
Rewritten compare_ranges(Store& store, const Application& a) {
  if (a.x.has(TermId::kFlags) || a.y.has(TermId::kFlags)) return std::nullopt;
  const WordRange first = range_of_word(store, a.x, a.op != Op::less_unsigned);
  const WordRange second = range_of_word(store, a.y, a.op != Op::less_unsigned);
  if (first.high < second.low) return truth(a.op != Op::word_equal);
  return (a.op == Op::word_equal ? first.low > second.high : first.low >= second.high) ? Rewritten(kFalse)
                                                                                       : std::nullopt;
}

// match:  a constant word as a real
// if:     a double holds it
Rewritten integer_literal(Store& store, const Application& a) {
  constexpr Number kExactInDouble = 0x1p53L;
  const auto bits = store.word_value(a.x);
  if (!bits) return std::nullopt;
  const Number value = a.op == Op::from_signed ? Number(sign_extend(*bits, store.width(a.x))) : Number(*bits);
  if (std::fabs(value) > kExactInDouble) return std::nullopt;
  return store.literal(Type::f64, static_cast<double>(value));
}

// match:  an extended word as a real
// result: the word itself as a real
Rewritten skip_extension(Store& store, const Application& a) {
  if (store.op(a.x) == Op::concat && store.word_value(store.left(a.x)) == 0U)
    return store.make(Op::from_unsigned, store.right(a.x));
  if (store.op(a.x) != Op::sign_extend || a.op != Op::from_signed) return std::nullopt;
  return store.make(a.op, store.left(a.x));
}

// match:  a literal as an integer
Rewritten literal_to_integer(Store& store, const Application& a) {
  const auto value = store.literal_value(a.x);
  if (!value) return std::nullopt;
  const bool is_signed = a.op == Op::to_signed;
  const auto most = static_cast<Number>(low_mask(a.width - (is_signed ? 1 : 0)));
  const Number clamped = std::isnan(*value) ? 0 : std::clamp<Number>(*value, is_signed ? -most - 1 : 0, most);
  return store.word(a.width, encode(is_signed ? Type::i64 : Type::u64, clamped));
}

// match:  a word as a real, with no rounding, as an integer that is at least as wide
// result: the word, extended
Rewritten integer_round_trip(Store& store, const Application& a) {
  const bool is_signed = a.op == Op::to_signed;
  if (store.op(a.x) != (is_signed ? Op::from_signed : Op::from_unsigned)) return std::nullopt;
  const TermId word = store.left(a.x);
  if (store.width(word) > a.width) return std::nullopt;
  return is_signed ? store.sign_extend(word, a.width) : store.zero_extend(word, a.width);
}

}  // namespace

std::vector<Rule> word_rules() {
  const std::vector arithmetic = ops_of(Family::word_arithmetic);
  const std::vector comparisons = ops_of(Family::word_comparison);
  return {
      {"fold-words", arithmetic, fold_words},
      {"compare-words", comparisons, fold_words},
      {"compute-each-choice", arithmetic, compute_each_choice},
      {"convert-each-choice",
       {Op::from_signed, Op::from_unsigned, Op::to_signed, Op::to_unsigned, Op::extract, Op::sign_extend},
       convert_each_choice},
      {"gather-offsets", {Op::word_add, Op::word_subtract}, gather_offsets},
      {"trivial-product", {Op::word_multiply}, trivial_product},
      {"shift-as-field", {Op::shift_left, Op::shift_right_unsigned, Op::shift_right_signed}, shift_as_field},
      {"power-of-two-divisor", {Op::divide_unsigned, Op::remainder_unsigned}, power_of_two_divisor},
      {"flip-as-offset", {Op::word_xor}, flip_as_offset},
      {"same-words", {Op::word_and, Op::word_or, Op::word_xor, Op::word_subtract}, same_words},
      {"compare-same-words", comparisons, same_words},
      {"equal-by-fields", {Op::word_equal}, equal_by_fields},
      {"sign-test", {Op::less_unsigned, Op::less_signed}, sign_test},
      {"compare-ranges", comparisons, compare_ranges},
      {"integer-literal", {Op::from_signed, Op::from_unsigned}, integer_literal},
      {"skip-extension", {Op::from_signed, Op::from_unsigned}, skip_extension},
      {"literal-to-integer", {Op::to_signed, Op::to_unsigned}, literal_to_integer},
      {"integer-round-trip", {Op::to_signed, Op::to_unsigned}, integer_round_trip},
  };
}

}  // namespace kerneq::term
