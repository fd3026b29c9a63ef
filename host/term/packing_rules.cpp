// The rules for words that only carry other values about: packed halves, shifted bf16, sign masks, byte permutes.
//
// Shifts and masks by constants all become `concat` and `extract`, which cancel. A float that is moved in this way
// comes out as the term that went in, and its encoding is never looked at.
#include <bit>

#include "base/microscaling.h"
#include "term/bounds.h"
#include "term/rules.h"
#include "term/significand.h"
#include "term/unpacking.h"

namespace kerneq::term {
namespace {

TermId concat(Store& store, TermId high, TermId low) { return store.make(Op::concat, high, low); }

// match:  a concatenation of two constants, or of a constant and a choice among constants
Rewritten join_constants(Store& store, const Application& a) {
  const auto high = store.word_value(a.x);
  const auto low = store.word_value(a.y);
  if (high && low) return store.word(a.width, *high << store.width(a.y) | *low);
  if (low && store.constant_arms(a.x) > 1) return into_arms(store, a, &Application::x);
  return high && store.constant_arms(a.y) > 1 ? Rewritten(into_arms(store, a, &Application::y)) : std::nullopt;
}

// match:  concat(concat(x, y), z)
// result: concat(x, concat(y, z)), so that each field has one neighbour to merge with
Rewritten lean_right(Store& store, const Application& a) {
  if (store.op(a.x) != Op::concat) return std::nullopt;
  return concat(store, store.left(a.x), concat(store, store.right(a.x), a.y));
}

// match:  neighbours that are adjacent fields of one word, or constants
// result: one field
Rewritten merge_fields(Store& store, const Application& a) {
  const TermId next = store.op(a.y) == Op::concat ? store.left(a.y) : a.y;
  const bool are_constants = store.word_value(a.x) && store.word_value(next);
  const bool are_adjacent = store.op(a.x) == Op::extract && store.op(next) == Op::extract &&
                            store.left(a.x) == store.left(next) &&
                            store.first_bit(a.x) == store.first_bit(next) + store.width(next);
  if (!are_constants && !are_adjacent) return std::nullopt;
  const TermId merged =
      are_constants ? concat(store, a.x, next)
                    : store.extract(store.left(a.x), store.first_bit(next), store.width(a.x) + store.width(next));
  return next == a.y ? merged : concat(store, merged, store.right(a.y));
}

// match:  copies of a word's top bit before that word, as `prmt` makes them
// result: its sign extension
Rewritten spread_sign(Store& store, const Application& a) {
  if (store.op(a.x) != Op::sign_extend || store.width(store.left(a.x)) != 1) return std::nullopt;
  const bool is_its_sign = store.left(a.x) == store.extract(a.y, store.width(a.y) - 1, 1);
  return is_its_sign ? Rewritten(store.sign_extend(a.y, a.width)) : std::nullopt;
}

// match:  a field of a constant, or of a mark
Rewritten field_of_leaf(Store& store, const Application& a) {
  if (const auto value = store.word_value(a.x)) return store.word(a.width, *value >> a.detail);
  return store.op(a.x) == Op::mark ? Rewritten(store.mark(Sort::word, a.width, store.cause(a.x))) : std::nullopt;
}

// match:  a field of a field, of a concatenation, or of a sign extension
// result: fields of the words that those are made of
Rewritten field_of_fields(Store& store, const Application& a) {
  const Op op = store.op(a.x);
  if (op != Op::extract && op != Op::concat && op != Op::sign_extend) return std::nullopt;
  const TermId inner = store.left(a.x);
  if (op == Op::extract) return store.extract(inner, store.first_bit(a.x) + a.detail, a.width);
  if (op == Op::sign_extend) {
    const unsigned narrow = store.width(inner);
    const unsigned first = std::min(a.detail, narrow - 1);
    return store.sign_extend(store.extract(inner, first, std::min(a.width, narrow - first)), a.width);
  }
  const TermId lower = store.right(a.x);
  const unsigned low = store.width(lower);
  if (a.detail >= low) return store.extract(inner, a.detail - low, a.width);
  if (a.detail + a.width <= low) return store.extract(lower, a.detail, a.width);
  const TermId high = store.extract(inner, 0, a.detail + a.width - low);
  return concat(store, high, store.extract(lower, a.detail, low - a.detail));
}

// match:  a field of x & c, x | c or x ^ c
// result: the operation on that field of each, which has fewer edges
Rewritten field_of_masked(Store& store, const Application& a) {
  const Op op = store.op(a.x);
  if (op != Op::word_and && op != Op::word_or && op != Op::word_xor) return std::nullopt;
  const auto mask = store.word_value(store.right(a.x));
  if (!mask) return std::nullopt;
  const TermId field = store.extract(store.left(a.x), a.detail, a.width);
  return store.make(op, field, store.word(a.width, *mask >> a.detail));
}

// match:  the top bit of (p ? constant : bits(x)), which is how a float that may not be finite is encoded
// result: a choice between the top bits
Rewritten sign_of_each_choice(Store& store, const Application& a) {
  if (a.detail + 1 != store.width(a.x) || store.op(a.x) != Op::select) return std::nullopt;
  TermId last = a.x;
  for (int arms = 0; arms < 3 && store.op(last) == Op::select && store.word_value(store.left(last)); ++arms)
    last = store.right(last);
  return store.op(last) == Op::to_bits ? Rewritten(into_arms(store, a, &Application::x)) : std::nullopt;
}

// match:  the top bit of bits(x)
// result: (x < 0) ? 1 : 0, and the store notes that -0 would show here. Where -0 is kept, the condition tests the bit.
Rewritten sign_bit(Store& store, const Application& a) {
  if (store.op(a.x) != Op::to_bits || a.detail + 1 != store.width(a.x)) return std::nullopt;
  store.note(kSignOfZero);
  const TermId set = store.word(1, 1);
  const TermId is_set = store.arithmetic() == Arithmetic::machine ? store.as_is({Op::word_equal, store.as_is(a), set})
                                                                  : store.make(Op::less, store.left(a.x), kZero);
  return store.select(is_set, set, store.word(1, 0));
}

// match:  the sign extension of a constant, or of a word that is extended already
Rewritten known_extension(Store& store, const Application& a) {
  if (const auto value = store.word_value(a.x)) return store.word(a.width, sign_extend(*value, store.width(a.x)));
  if (store.op(a.x) == Op::sign_extend) return store.sign_extend(store.left(a.x), a.width);
  const bool is_positive = store.op(a.x) == Op::concat && store.word_value(store.left(a.x)) == 0U;
  return is_positive ? Rewritten(store.zero_extend(a.x, a.width)) : std::nullopt;
}

// match:  x & c, x | c or x ^ c, where c has no bit or every bit
Rewritten uniform_mask(Store& store, const Application& a) {
  const auto mask = store.word_value(a.y);
  const std::uint64_t all = low_mask(a.width);
  if (mask == (a.op == Op::word_and ? all : 0)) return a.x;
  return a.op != Op::word_xor && (mask == 0U || mask == all) ? Rewritten(a.y) : std::nullopt;
}

// match:  bits(x) with its sign bit cleared, set or flipped
// result: bits(|x|), bits(-|x|) or bits(-x)
Rewritten sign_mask(Store& store, const Application& a) {
  const std::uint64_t sign = std::uint64_t{1} << (a.width - 1);
  if (store.op(a.x) != Op::to_bits || store.word_value(a.y) != (a.op == Op::word_and ? sign - 1 : sign))
    return std::nullopt;
  const TermId magnitude = a.op == Op::word_xor ? store.left(a.x) : store.make(Op::abs, store.left(a.x));
  return store.to_bits(a.op == Op::word_and ? magnitude : store.make(Op::negate, magnitude), store.format(a.x));
}

// match:  x & c, x | c or x ^ c
// if:     x has a seam, or c has few fields
// result: the operation on each side of that seam, or of the first edge of c
Rewritten split_mask(Store& store, const Application& a) {
  constexpr int kMostEdges = 4;
  const auto mask = store.word_value(a.y);
  if (!mask) return std::nullopt;
  const std::uint64_t edges = (*mask ^ (*mask >> 1U)) & low_mask(a.width - 1);
  const bool has_seam = store.op(a.x) == Op::concat;
  if (!has_seam && (a.op == Op::word_xor || edges == 0 || std::popcount(edges) > kMostEdges)) return std::nullopt;
  const unsigned low = has_seam ? store.width(store.right(a.x)) : std::countr_zero(edges) + 1;
  const auto field = [&](unsigned first, unsigned count) {
    const TermId part = store.extract(a.x, first, count);
    return store.make(a.op, part, store.word(count, *mask >> first));
  };
  const TermId high = field(low, a.width - low);
  return concat(store, high, field(0, low));
}

std::uint64_t zero_bits(const Store& store, TermId word) {
  std::uint64_t zeros = 0;
  for (;; word = store.right(word)) {
    const bool more = store.op(word) == Op::concat;
    const TermId field = more ? store.left(word) : word;
    const unsigned below = more ? store.width(store.right(word)) : 0;
    if (store.word_value(field) == 0U) zeros |= low_mask(store.width(field)) << below;
    if (!more) return zeros;
  }
}

// match:  x | y, x ^ y or x + y
// if:     one is zero wherever the other is not
// result: the concatenation of their fields
Rewritten overlay(Store& store, const Application& a) {
  const std::uint64_t x_zeros = zero_bits(store, a.x);
  if ((x_zeros | zero_bits(store, a.y)) != low_mask(a.width)) return std::nullopt;
  Rewritten joined;
  for (unsigned first = 0; first < a.width;) {
    const std::uint64_t rest = x_zeros >> first;
    const bool from_y = (rest & 1U) != 0;
    const unsigned count = std::min<unsigned>(from_y ? std::countr_one(rest) : std::countr_zero(rest), a.width - first);
    const TermId field = store.extract(from_y ? a.y : a.x, first, count);
    joined = joined ? concat(store, field, *joined) : field;
    first += count;
  }
  return joined;
}

// match:  the bits of a literal that the format holds, of a mark, or of a choice with an infinity or NaN
Rewritten known_encoding(Store& store, const Application& a) {
  if (const auto value = store.literal_value(a.x)) {
    const std::uint64_t bits = encode(a.format(), *value);
    if (a.x.has(TermId::kNonFinite) || decode(a.format(), bits) == *value) return store.word(a.width, bits);
  }
  if (a.x.has(TermId::kNonFinite)) return into_arms(store, a, &Application::x);
  return store.op(a.x) == Op::mark ? Rewritten(store.mark(Sort::word, a.width, store.cause(a.x))) : std::nullopt;
}

// match:  the bits of the float that a word encodes
// result: the word
Rewritten encoding_round_trip(Store& store, const Application& a) {
  return store.op(a.x) == Op::from_bits && store.format(a.x) == a.format() ? Rewritten(store.left(a.x)) : std::nullopt;
}

// match:  the float that a word encodes
// if:     the word only carries floats about
// result: the float that went in
Rewritten unpack(Store& store, const Application& a) { return unpacked_real(store, a.x, a.format()); }

// match:  the float that a word encodes
// if:     its sign and exponent are constants
// result: a linear function of its significand's fields
Rewritten fixed_exponent(Store& store, const Application& a) { return with_fixed_exponent(store, a.x, a.format()); }

// match:  the ue8m0 that a byte e of the input encodes, or the f32 or bf16 that has e for its exponent and no other bit
// if:     the bounds of e leave out NaN, infinity and zero
// result: exp2(e - 127), which is how a reference may spell it
Rewritten power_of_two(Store& store, const Application& a) {
  const bool is_scale = a.format() == kUe8m0;
  TermId exponent = a.x;
  if (!is_scale) {
    const bool has_byte = a.format() == Type::f32 || a.format() == Type::bf16;
    if (!has_byte || store.op(a.x) != Op::concat || store.left(a.x) != store.word(1, 0)) return std::nullopt;
    const TermId rest = store.right(a.x);
    if (store.op(rest) != Op::concat || store.word_value(store.right(rest)) != 0U) return std::nullopt;
    exponent = store.left(rest);
  }
  if (!store.is_input(exponent) || store.width(exponent) != 8) return std::nullopt;
  const WordRange range = range_of_word(store, exponent, false);
  if (range.high == 255 || (range.low == 0 && !is_scale)) return std::nullopt;
  const TermId biased = store.make(Op::from_unsigned, exponent);
  return store.make(Op::exp2, store.make(Op::subtract, biased, store.literal(Type::f64, 127)));
}

}  // namespace

std::vector<Rule> packing_rules() {
  const std::vector bitwise{Op::word_and, Op::word_or, Op::word_xor};
  return {
      {"join-constants", {Op::concat}, join_constants},
      {"lean-right", {Op::concat}, lean_right},
      {"merge-fields", {Op::concat}, merge_fields},
      {"spread-sign", {Op::concat}, spread_sign},
      {"field-of-leaf", {Op::extract}, field_of_leaf},
      {"field-of-fields", {Op::extract}, field_of_fields},
      {"field-of-masked", {Op::extract}, field_of_masked},
      {"sign-of-each-choice", {Op::extract}, sign_of_each_choice},
      {"sign-bit", {Op::extract}, sign_bit},
      {"known-extension", {Op::sign_extend}, known_extension},
      {"uniform-mask", bitwise, uniform_mask},
      {"sign-mask", bitwise, sign_mask},
      {"split-mask", bitwise, split_mask},
      {"overlay", {Op::word_or, Op::word_xor, Op::word_add}, overlay},
      {"known-encoding", {Op::to_bits}, known_encoding},
      {"encoding-round-trip", {Op::to_bits}, encoding_round_trip},
      {"unpack", {Op::from_bits}, unpack},
      {"fixed-exponent", {Op::from_bits}, fixed_exponent},
      {"power-of-two", {Op::from_bits}, power_of_two},
  };
}

}  // namespace kerneq::term
