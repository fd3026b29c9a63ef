// Simplifies words that only carry other values about: packed halves, shifted bf16, sign masks, byte permutes.
//
// Shifts and masks by constants all become `concat` and `extract`, which cancel. A float that is moved in this way
// comes out as the term that went in, and its encoding is never looked at.
#include <bit>

#include "term/significand.h"
#include "term/store.h"

namespace kerneq::term {

namespace {

/// `u`, if the word is `u + 0x8000` or `u + 0x7fff + bit 16 of u`: rounding to a bf16 by hand.
TermId without_rounding(Store& store, TermId word) {
  constexpr std::size_t kMostAddends = 3;
  absl::InlinedVector<TermId, kMostAddends + 1> addends{word};
  std::uint64_t constant = 0;
  for (std::size_t i = 0; i < addends.size() && addends.size() <= kMostAddends;) {
    if (store.op(addends[i]) == Op::word_add) {
      const Operands parts = store.operands(addends[i]);
      addends[i] = parts[0];
      addends.push_back(parts[1]);
    } else if (const auto value = store.word_value(addends[i])) {
      constant += *value;
      addends.erase(addends.begin() + i);
    } else {
      ++i;
    }
  }
  if (addends.size() == 1 && constant == 0x8000) return addends[0];
  for (std::size_t i = 0; i < 2 && addends.size() == 2 && constant == 0x7fff; ++i) {
    if (addends[1 - i] == store.zero_extend(store.extract(addends[i], 16, 1), 32)) return addends[i];
  }
  return word;
}

}  // namespace

TermId Store::concat(TermId high, TermId low) {
  const unsigned low_bits = width(low);
  const unsigned bits = width(high) + low_bits;
  const auto a = word_value(high);
  const auto b = word_value(low);
  if (a && b) return word(bits, *a << low_bits | *b);
  if (b && constant_arms(high) > 1) return on_each_arm(high, [&](TermId arm) { return concat(arm, low); });
  if (a && constant_arms(low) > 1) return on_each_arm(low, [&](TermId arm) { return concat(high, arm); });

  // Concatenations lean right, so each field has one neighbour to merge with.
  if (op(high) == Op::concat) return concat(left(high), concat(right(high), low));
  const TermId next = op(low) == Op::concat ? left(low) : low;
  const bool adjacent = op(high) == Op::extract && op(next) == Op::extract && left(high) == left(next) &&
                        first_bit(high) == first_bit(next) + width(next);
  if (adjacent || (a && word_value(next))) {
    const TermId merged = a ? concat(high, next) : extract(left(high), first_bit(next), width(high) + width(next));
    return next == low ? merged : concat(merged, right(low));
  }
  return intern(Op::concat, Sort::word, high, low, bits);
}

TermId Store::extract(TermId word, unsigned first_bit, unsigned width) {
  const unsigned bits = this->width(word);
  if (width == bits) return word;
  if (const auto value = word_value(word)) return this->word(width, *value >> first_bit);
  if (constant_arms(word) > 1) return on_each_arm(word, [&](TermId arm) { return extract(arm, first_bit, width); });
  switch (op(word)) {
    case Op::mark: return mark(Sort::word, width, cause(word));
    case Op::extract: return extract(left(word), this->first_bit(word) + first_bit, width);
    case Op::concat: {
      const unsigned low = this->width(right(word));
      if (first_bit >= low) return extract(left(word), first_bit - low, width);
      if (first_bit + width <= low) return extract(right(word), first_bit, width);
      const TermId high = extract(left(word), 0, first_bit + width - low);
      return concat(high, extract(right(word), first_bit, low - first_bit));
    }
    case Op::word_and:
    case Op::word_or:
    case Op::word_xor:  // with a mask of many fields, of which fewer are left
      if (const auto mask = word_value(right(word))) {
        const TermId field = extract(left(word), first_bit, width);
        return word_binary(op(word), field, this->word(width, *mask >> first_bit));
      }
      break;
    case Op::sign_extend: {
      const unsigned narrow = this->width(left(word));
      const unsigned first = std::min(first_bit, narrow - 1);
      return sign_extend(extract(left(word), first, std::min(width, narrow - first)), width);
    }
    case Op::to_bits:
      if (first_bit != bits - 1) break;
      return select(make(Op::less, left(word), kZero), this->word(1, 1), this->word(1, 0));
    default: break;
  }
  return intern(Op::extract, Sort::word, word, {}, width, first_bit);
}

TermId Store::zero_extend(TermId word, unsigned width) {
  const unsigned bits = this->width(word);
  return width == bits ? word : concat(this->word(width - bits, 0), word);
}

TermId Store::sign_extend(TermId word, unsigned width) {
  const unsigned bits = this->width(word);
  if (width == bits) return word;
  if (const auto value = word_value(word)) return this->word(width, kerneq::sign_extend(*value, bits));
  if (constant_arms(word) > 1) return on_each_arm(word, [&](TermId arm) { return sign_extend(arm, width); });
  if (op(word) == Op::sign_extend) return sign_extend(left(word), width);
  if (op(word) == Op::concat && word_value(left(word)) == 0U) return zero_extend(word, width);
  return intern(Op::sign_extend, Sort::word, word, {}, width);
}

std::optional<TermId> Store::mask_bits(Op op, TermId x, std::uint64_t mask) {
  const unsigned bits = width(x);
  const std::uint64_t all = low_mask(bits);
  if (mask == (op == Op::word_and ? all : 0)) return x;
  if (op != Op::word_xor && (mask == 0 || mask == all)) return word(bits, mask);

  if (this->op(x) == Op::to_bits && mask == (op == Op::word_and ? all >> 1U : all ^ (all >> 1U))) {
    const TermId magnitude = op == Op::word_xor ? left(x) : make(Op::abs, left(x));
    return to_bits(op == Op::word_and ? magnitude : make(Op::negate, magnitude), format(x));
  }
  // Split where the word has a seam, or else where a mask of a few fields changes.
  constexpr int kMostEdges = 4;
  const std::uint64_t edges = (mask ^ (mask >> 1U)) & (all >> 1U);
  const bool has_seam = this->op(x) == Op::concat;
  if (!has_seam && (op == Op::word_xor || std::popcount(edges) > kMostEdges)) return std::nullopt;
  const unsigned low = has_seam ? width(right(x)) : std::countr_zero(edges) + 1;
  const auto field = [&](unsigned first, unsigned count) {
    const TermId part = extract(x, first, count);
    return word_binary(op, part, word(count, mask >> first));
  };
  const TermId high = field(low, bits - low);
  return concat(high, field(0, low));
}

/// Joins two words of which one is zero wherever the other is not.
std::optional<TermId> Store::overlay(Op op, TermId x, TermId y) {
  if (op != Op::word_or && op != Op::word_xor && op != Op::word_add) return std::nullopt;
  const auto zero_bits = [&](TermId word) {
    std::uint64_t zeros = 0;
    for (;; word = right(word)) {
      const bool more = this->op(word) == Op::concat;
      const TermId field = more ? left(word) : word;
      const unsigned below = more ? width(right(word)) : 0;
      if (word_value(field) == 0U) zeros |= low_mask(width(field)) << below;
      if (!more) return zeros;
    }
  };
  const unsigned bits = width(x);
  const std::uint64_t x_zeros = zero_bits(x);
  if ((x_zeros | zero_bits(y)) != low_mask(bits)) return std::nullopt;
  std::optional<TermId> joined;
  for (unsigned first = 0; first < bits;) {
    const std::uint64_t rest = x_zeros >> first;
    const bool from_y = (rest & 1U) != 0;
    const unsigned count = std::min<unsigned>(from_y ? std::countr_one(rest) : std::countr_zero(rest), bits - first);
    const TermId field = extract(from_y ? y : x, first, count);
    joined = joined ? concat(field, *joined) : field;
    first += count;
  }
  return joined;
}

/// A `rounded` operand stays, so that it can be unpacked again, until the term is remade.
TermId Store::to_bits(TermId real, Type format) {
  if (const auto value = literal_value(real)) {
    const std::uint64_t bits = encode(format, *value);
    if (real.has(TermId::kNonFinite) || decode(format, bits) == *value) return word(bit_size(format), bits);
  }
  if (real.has(TermId::kNonFinite)) return on_each_arm(real, [&](TermId arm) { return to_bits(arm, format); });
  if (op(real) == Op::mark) return mark(Sort::word, bit_size(format), cause(real));
  if (op(real) == Op::from_bits && this->format(real) == format) return left(real);
  return intern(Op::to_bits, Sort::word, real, {}, bit_size(format), static_cast<unsigned>(format));
}

/// The real that a word encodes, if that can be had without looking at bits. `effort` bounds the search.
std::optional<TermId> Store::unpacked_real(TermId word, Type format, int& effort) {
  if (--effort < 0) return std::nullopt;
  switch (op(word)) {
    case Op::constant: return literal(format, static_cast<double>(decode(format, left(word).bits())));
    case Op::mark: return mark(Sort::real, 0, cause(word));
    case Op::to_bits: return this->format(word) == format ? std::optional(exact(left(word))) : std::nullopt;
    case Op::concat: {  // a bf16 is the upper half of an f32, and an e5m2 that of an f16
      if (format == Type::f16 && word_value(right(word)) == 0U && op(left(word)) == Op::to_bits)
        return unpacked_real(left(word), Type::e5m2, effort);
      if (format != Type::f32 || word_value(extract(word, 0, 16)) != 0U) return std::nullopt;
      const TermId upper = extract(word, 16, 16);
      const bool is_masked = op(upper) == Op::extract && without_rounding(*this, left(upper)) == left(upper);
      return is_masked ? std::nullopt : unpacked_real(upper, Type::bf16, effort);
    }
    case Op::extract:  // and taking that half rounds
      if (format != Type::bf16 || first_bit(word) != 16 || width(left(word)) != 32) return std::nullopt;
      return unpacked_real(without_rounding(*this, left(word)), Type::f32, effort);
    case Op::select: {
      const Operands parts = operands(word);
      const auto then = unpacked_real(parts[1], format, effort);
      const auto otherwise = then ? unpacked_real(parts[2], format, effort) : std::nullopt;
      return otherwise ? std::optional(select(parts[0], *then, *otherwise)) : std::nullopt;
    }
    default: return std::nullopt;
  }
}

TermId Store::from_bits(TermId word, Type format) {
  int effort = 256;
  if (const auto real = unpacked_real(word, format, effort)) return *real;
  if (const auto real = with_fixed_exponent(*this, word, format)) return *real;
  return intern(Op::from_bits, Sort::real, word, {}, 0, static_cast<unsigned>(format));
}

}  // namespace kerneq::term
