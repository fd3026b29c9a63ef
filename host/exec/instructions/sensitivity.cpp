#include "exec/instructions/sensitivity.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "term/bounds.h"
#include "term/range.h"
#include "term/shallow.h"

namespace kerneq::exec {
namespace {

using term::Op;
using term::TermId;

/// A term that is made of integers from data and of constants alone.
struct Integral {
  term::Interval range;
  bool is_whole = true;
  bool may_be_rounded = false;  ///< whether the format may fail to hold it, or a part of it
};

std::optional<Integral> as_integral(Values& values, TermId real, Type format, int& effort) {
  constexpr std::array kLinks{Op::negate, Op::abs, Op::max,      Op::min,      Op::select,
                              Op::add,    Op::sum, Op::subtract, Op::multiply, Op::divide};
  const term::Store& store = values.store();
  const Op op = store.op(real);
  if (const auto value = store.literal_value(real)) {
    if (!std::isfinite(*value)) return std::nullopt;
    return Integral{term::Interval::of(*value), *value == std::floor(*value), round_to(format, *value) != *value};
  }
  Integral whole;
  if (op == Op::from_signed || op == Op::from_unsigned) {
    const term::WordRange range = term::range_of_word(store, store.left(real), op == Op::from_signed);
    whole.range = term::Interval::between(static_cast<Number>(range.low), static_cast<Number>(range.high));
  } else {
    if (--effort < 0 || std::ranges::count(kLinks, op) == 0) return std::nullopt;
    std::vector<TermId> parts;
    for (const TermId operand : store.operands(real)) parts.push_back(operand);
    for (const term::Run& run : op == Op::sum ? store.runs(real) : std::span<const term::Run>()) {
      if (run.left.is_variable() || run.right.is_variable() || (effort -= static_cast<int>(run.count)) < 0)
        return std::nullopt;
      for (std::uint32_t i = 0; i < run.count; ++i) parts.insert(parts.end(), {run.left_at(i), run.right_at(i)});
    }
    absl::flat_hash_map<TermId, term::Interval> ranges;
    for (const TermId part : parts) {
      if (part.sort() != term::Sort::real) continue;
      const std::optional<Integral> below = as_integral(values, part, format, effort);
      if (!below) return std::nullopt;
      ranges[part] = below->range;
      whole.is_whole &= below->is_whole && op != Op::divide;
      whole.may_be_rounded |= below->may_be_rounded || (op == Op::select && values.has_rounded_arms());
    }
    whole.range = term::range_from(store, real, [&](TermId part) { return ranges[part]; });
    if (op == Op::select || op == Op::max || op == Op::min || op == Op::negate || op == Op::abs) return whole;
  }
  whole.may_be_rounded |= !whole.is_whole || magnitude(whole.range).high > std::ldexp(1, precision(format));
  return whole;
}

}  // namespace

void note_magic_constant(Values& values, Type format, const Value& constant, const Value& other) {
  term::Store& store = values.store();
  if (constant.tag.kind == Kind::real) {
    if (constant.term().is_variable() || !term::is_magic(store, format, constant.term())) return;
  } else {
    const std::uint64_t bits = values.known_bits(constant).value_or(0);
    if (bits == 0 || !term::is_magic(format, decode(format, bits))) return;
  }
  const TermId sum = values.real(other, format);
  // Kernels also put small integers under such a constant, which rounds nothing.
  if (term::has_magic_addend(store, format, store.op(sum) == Op::negate ? store.left(sum) : sum) &&
      !term::is_plainly_whole(store, sum))
    store.note(term::kMagicConstant);
}

void note_compared(Values& values, TermId x, TermId y, Type format) {
  const Type narrowest = precision(values.narrowest_format()) < precision(format) ? values.narrowest_format() : format;
  const auto may_be_rounded = [&](TermId real) {
    int effort = 16;
    if (real.is_variable() || values.store().op(real) == Op::constant) return false;
    return as_integral(values, real, narrowest, effort).value_or(Integral{}).may_be_rounded;
  };
  // A test for NaN compares a value with itself.
  if (x != y && (may_be_rounded(x) || may_be_rounded(y))) values.store().note(term::kRounding);
}

void note_settled(Values& values, Op op, TermId x, TermId y) {
  term::Store& store = values.store();
  // An input within its bounds may be rounded onto one. Tests for NaN and infinities are too common to count here.
  const auto may_be_narrowed = [&](TermId real) {
    return store.is_input(real) && precision(values.narrowest_format()) < precision(store.tensor(real).type);
  };
  const bool is_finite_test = (op == Op::equal && x == y) || x.has(TermId::kNonFinite) || y.has(TermId::kNonFinite);
  store.note(!is_finite_test && (may_be_narrowed(x) || may_be_narrowed(y)) ? term::kRounding : kSettled);
}

// The note is a node that the simplifier never leaves: the word, converted to a real and back.
void note_discrete(term::Store& store, TermId word) {
  store.note(term::kRounding);
  if (store.arithmetic() == term::Arithmetic::machine)
    static_cast<void>(store.as_is({Op::to_signed, store.as_is({Op::from_signed, word}), {}, {}, store.width(word)}));
}

void note_address(term::Store& store, TermId word) {
  if (!term::turns_on_reals(store, word)) return;
  store.note(kSteered);
  note_discrete(store, word);
}

std::vector<TermId> discrete_words(const term::Store& store) {
  std::vector<TermId> words;
  for (std::uint32_t i = 0; store.has_made(Op::to_signed) && i < store.size(); ++i) {
    const TermId node = TermId::node(term::Sort::word, i);
    if (store.op(node) != Op::to_signed || store.op(store.left(node)) != Op::from_signed) continue;
    if (const TermId word = store.left(store.left(node)); store.width(word) == store.width(node)) words.push_back(word);
  }
  return words;
}

}  // namespace kerneq::exec
