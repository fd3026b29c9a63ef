#include "term/unpacking.h"

#include "base/microscaling.h"
#include "term/shallow.h"
#include "term/stamp.h"

namespace kerneq::term {
namespace {

/// An f32's bits, and how taking the upper half of a word rounds them.
struct Halving {
  TermId bits;
  Stamp stamp{Accuracy::rounded, Type::bf16, Rounding::toward_zero};
};

/// `u + 0x7fff + bit 16 of u` rounds `u` to nearest, and so does `u + 0x8000` but for its ties.
Halving halving_of(Store& store, TermId word) {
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
  if (addends.size() == 1 && constant == 0x8000)
    return {addends[0], {.accuracy = Accuracy::approximate, .format = Type::bf16, .ulps = 1}};
  for (std::size_t i = 0; i < 2 && addends.size() == 2 && constant == 0x7fff; ++i) {
    if (addends[1 - i] == store.zero_extend(store.extract(addends[i], 16, 1), 32))
      return {addends[i], {Accuracy::rounded, Type::bf16}};
  }
  return {word};
}

class Unpacker {
 public:
  explicit Unpacker(Store& store) : store_(store) {}

  std::optional<TermId> real(TermId word, Type format) {
    if (--effort_ < 0) return std::nullopt;
    const Op op = store_.op(word);
    if (op == Op::constant) {
      const auto value = static_cast<double>(decode(format, store_.payload(word)));
      return store_.literal(is_microscaling(format) ? Type::f64 : format, value);
    }
    if (op == Op::mark) return store_.mark(Sort::real, 0, store_.cause(word));
    if (op == Op::to_bits && store_.format(word) == format) return store_.exact(store_.left(word));
    if (op == Op::concat) return widened(word, format);
    if (op == Op::extract) return field(word, format);
    if (op != Op::select) return std::nullopt;
    const Operands parts = store_.operands(word);
    const auto then = real(parts[1], format);
    const auto otherwise = then ? real(parts[2], format) : std::nullopt;
    return otherwise ? std::optional(store_.select(parts[0], *then, *otherwise)) : std::nullopt;
  }

 private:
  std::optional<TermId> field(TermId word, Type format) {
    if (const auto found = format == Type::bf16 ? halved(word) : std::nullopt) return found;
    if (store_.op(store_.left(word)) != Op::select) return format == Type::e5m2 ? upper_byte(word) : std::nullopt;
    const Operands parts = store_.operands(store_.left(word));
    const auto of_arm = [&](TermId arm) {
      return real(store_.extract(arm, store_.first_bit(word), store_.width(word)), format);
    };
    const auto then = of_arm(parts[1]);
    const auto otherwise = then ? of_arm(parts[2]) : std::nullopt;
    return otherwise ? std::optional(store_.select(parts[0], *then, *otherwise)) : std::nullopt;
  }

  /// A bf16 is the upper half of an f32, and an e5m2 that of an f16.
  std::optional<TermId> widened(TermId word, Type format) {
    if (format == Type::f16 && store_.word_value(store_.right(word)) == 0U &&
        store_.op(store_.left(word)) == Op::to_bits)
      return real(store_.left(word), Type::e5m2);
    if (format != Type::f32) return std::nullopt;
    if (store_.word_value(store_.extract(word, 0, 16)) != 0U) return as_tf32(word);
    const TermId upper = store_.extract(word, 16, 16);
    const auto found = real(upper, Type::bf16);
    if (found && store_.op(upper) == Op::extract && halving_of(store_, store_.left(upper)).bits == store_.left(upper))
      store_.note(kBf16Mask);
    return found;
  }

  std::optional<TermId> halved(TermId half) {
    if (store_.first_bit(half) != 16 || store_.width(store_.left(half)) != 32) return std::nullopt;
    const auto [bits, stamp] = halving_of(store_, store_.left(half));
    return rounded(bits, stamp);
  }

  /// The upper byte of `(u & 0xfffe) + 0x80` rounds an f16, as Triton does where the GPU has no conversion. The cleared
  /// bit stops any carry from a half below.
  std::optional<TermId> upper_byte(TermId byte) {
    constexpr double kOverflows = 61440;
    const TermId sum = store_.left(byte);
    if (store_.first_bit(byte) % 16 != 8 || store_.op(sum) != Op::word_add) return std::nullopt;
    const auto half_of = [&](TermId word) { return store_.extract(word, store_.first_bit(byte) - 8, 16); };
    const TermId masked = half_of(store_.left(sum));
    if (store_.word_value(half_of(store_.right(sum))) != 0x80U || store_.op(masked) != Op::concat ||
        store_.right(masked) != store_.word(1, 0))
      return std::nullopt;
    const TermId kept = store_.left(masked);
    if (store_.op(kept) != Op::extract || store_.first_bit(kept) != 1 || store_.width(store_.left(kept)) != 16)
      return std::nullopt;
    const Stamp stamp{.accuracy = Accuracy::approximate, .format = Type::e5m2, .ulps = 1};
    const auto whole = real(store_.left(kept), Type::f16);
    auto value = rounded(store_.left(kept), stamp, Type::f16);
    if (!whole || !value) return std::nullopt;
    const auto reaches = [&](TermId low, TermId high) { return store_.make(Op::less_equal, low, high); };
    value = store_.select(reaches(store_.literal(Type::f32, kOverflows), *whole), kInfinity, *value);
    return store_.select(reaches(*whole, store_.literal(Type::f32, -kOverflows)), kMinusInfinity, *value);
  }

  /// `(u + 0x1000) & 0xffffe000` is `cvt.rna.tf32` by hand.
  std::optional<TermId> as_tf32(TermId word) {
    constexpr unsigned kDropped = 13;
    const TermId kept = store_.left(word);
    if (store_.word_value(store_.right(word)) != 0U || store_.width(store_.right(word)) != kDropped ||
        store_.op(kept) != Op::extract || store_.first_bit(kept) != kDropped)
      return std::nullopt;
    const TermId sum = store_.left(kept);
    if (store_.op(sum) != Op::word_add || store_.width(sum) != 32 ||
        store_.word_value(store_.right(sum)) != 1U << (kDropped - 1))
      return std::nullopt;
    return rounded(store_.left(sum), {Accuracy::tf32});
  }

  std::optional<TermId> rounded(TermId bits, Stamp stamp, Type from = Type::f32) {
    const auto whole = real(bits, from);
    if (!whole) return std::nullopt;
    const bool is_exact = store_.arithmetic() == Arithmetic::exact;
    const TermId value = is_exact ? *whole : store_.make(Op::stamp, *whole, store_.word(64, stamp.bits()));
    const bool may_be_nan = store_.split(*whole).nan != kFalse || may_be_undefined(store_, *whole);
    if (!may_be_nan || stamp.rounding == Rounding::toward_zero) return value;
    // What is added to the NaN 0x7fff... carries into its sign, and leaves -0.
    return store_.select(store_.make(Op::equal, *whole, *whole), value, store_.literal(Type::f32, -0.0));
  }

  Store& store_;
  int effort_ = 256;
};

}  // namespace

std::optional<TermId> unpacked_real(Store& store, TermId word, Type format) {
  return Unpacker(store).real(word, format);
}

}  // namespace kerneq::term
