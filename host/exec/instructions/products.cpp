#include "exec/instructions/products.h"

#include <algorithm>
#include <limits>

#include "term/bounds.h"

#include "term/shallow.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

constexpr std::int64_t kLeastSum = std::numeric_limits<std::int32_t>::min();
constexpr std::int64_t kGreatestSum = std::numeric_limits<std::int32_t>::max();

/// The word without the half unit that is added to an f32 so that the hardware, which truncates it to tf32, rounds it.
TermId without_half_unit(term::Store& store, TermId word) {
  constexpr std::uint64_t kHalfUnit = 0x1000;
  const auto bare = [&](TermId sum) {
    const bool adds = store.op(sum) == Op::word_add && store.word_value(store.operands(sum)[1]) == kHalfUnit;
    return adds && store.op(store.operands(sum)[0]) == Op::to_bits ? store.operands(sum)[0] : sum;
  };
  if (store.op(word) != Op::select) return bare(word);
  const term::Operands parts = store.operands(word);
  return store.select(parts[0], bare(parts[1]), bare(parts[2]));
}

/// At least the magnitude of a signed word of 32 bits.
std::int64_t magnitude_of(Values& values, const Value& sum) {
  const TermId word = values.word(sum, 32);
  if (const auto known = values.magnitudes().find(word); known != values.magnitudes().end()) return known->second;
  const term::WordRange range = term::range_of_word(values.store(), word, true);
  return static_cast<std::int64_t>(std::max(-range.low, range.high));
}

Value add_with_saturation(Values& values, const Value& x, const Value& y) {
  term::Store& store = values.store();
  const TermId left = store.sign_extend(values.word(x, 32), 64);
  const TermId wide = store.make(Op::word_add, left, store.sign_extend(values.word(y, 32), 64));
  const TermId is_low = store.make(Op::less_signed, wide, store.word(64, kLeastSum));
  const TermId is_high = store.make(Op::less_signed, store.word(64, kGreatestSum), wide);
  const Value within = values.word_operation(Op::word_add, x, y, 32);
  return values.select(is_low, {kLeastSum & low_mask(32)}, values.select(is_high, {kGreatestSum}, within, 32), 32);
}

std::vector<Value> extended_bytes(Values& values, std::span<const Value> bytes, Type type) {
  std::vector<Value> words;
  words.reserve(bytes.size());
  for (const Value& byte : bytes) {
    words.push_back(type == Type::i8 ? values.of_word(values.store().sign_extend(values.word(byte, 8), 32))
                                     : values.concat({}, 24, byte, 8));
  }
  return words;
}

}  // namespace

TermId MatrixStamps::as_tf32(Values& values, const Value& element) const {
  term::Store& store = values.store();
  const TermId real = element.tag.kind == Kind::word
                          ? store.from_bits(without_half_unit(store, element.term()), Type::f32)
                          : values.real(element, Type::f32);
  if (!place) return real;
  term::Stamp stamp = *place;
  stamp.accuracy = term::Accuracy::tf32;
  return store.make(Op::stamp, real, store.word(64, stamp.bits()));
}

Value MatrixStamps::stamped(Values& values, const Value& exact, Type format, Type of_factors) const {
  // Hopper adds the products of fp8 in 14 bits.
  constexpr int kBitsForFp8 = 14;
  term::Stamp stamp = place.value_or(term::Stamp{});
  stamp.accuracy = term::Accuracy::matrix;
  stamp.format = format;
  stamp.ulps = static_cast<std::uint16_t>(std::min(precision(format), is_fp8(of_factors) ? kBitsForFp8 : 64));
  return values.stamped(exact, stamp);
}

Value IntegerDot::add(Values& values, const Value& sum, std::span<const Value> left,
                      std::span<const Value> right) const {
  // The products alone are too small to overflow.
  Value total = saturates ? Value{} : sum;
  for (std::size_t k = 0; k < left.size(); ++k)
    total = values.word_operation(Op::word_add, total, values.word_operation(product, left[k], right[k], 32), 32);
  if (!saturates) return total;

  const std::int64_t magnitude = magnitude_of(values, sum) + std::ssize(left) * 255 * 255;
  if (magnitude > kGreatestSum) return add_with_saturation(values, sum, total);
  total = values.word_operation(Op::word_add, sum, total, 32);
  if (!total.is_concrete()) values.magnitudes().emplace(total.term(), magnitude);
  return total;
}

ByteDot::ByteDot(Values& values, std::span<const Value> a, Type type_of_a, std::span<const Value> b, Type type_of_b,
                 std::size_t depth, IntegerDot dot)
    : values_(values),
      a_(extended_bytes(values, a, type_of_a)),
      b_(extended_bytes(values, b, type_of_b)),
      depth_(depth),
      dot_(dot) {}

}  // namespace kerneq::exec
