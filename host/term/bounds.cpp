#include "term/bounds.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "term/ops.h"

namespace kerneq::term {
namespace {

WordRange range_of_variable(const Tensor& tensor) {
  Number low = lowest(tensor.type);
  Number high = highest(tensor.type);
  if (const auto& bound = tensor.lower)
    low = std::max(low, bound->exclusive ? std::floor(bound->value) + 1 : std::ceil(bound->value));
  if (const auto& bound = tensor.upper)
    high = std::min(high, bound->exclusive ? std::ceil(bound->value) - 1 : std::floor(bound->value));
  // A direct conversion to 128 bits is a slow call.
  const auto whole = [](Number x) {
    return x < 0 ? __int128_t{static_cast<std::int64_t>(x)} : __int128_t{static_cast<std::uint64_t>(x)};
  };
  return {whole(low), whole(high)};
}

bool is_within(const WordRange& inner, const WordRange& outer) {
  return inner.low >= outer.low && inner.high <= outer.high;
}

/// The part of a range that a premise leaves. Where that is nothing, any range is right.
WordRange clipped(const WordRange& range, const Premise& premise) {
  if (range.step == 0) return range;
  const auto steps_over = [&](__int128_t gap) {
    return gap <= 0 ? 0 : (gap + range.step - 1) / range.step * range.step;
  };
  const WordRange rest{range.low + steps_over(premise.low - range.low),
                       range.high - steps_over(range.high - premise.high), range.step};
  return rest.low <= rest.high ? rest : range;
}

/// Finds a range of integers of which the word is one, modulo its width.
class RangeFinder {
 public:
  RangeFinder(const Store& store, Premises known) : premises(std::move(known)), store_(store) {}

  WordRange of(TermId word, bool is_signed) {
    WordRange range = wrapped(word, is_signed);
    for (const Premise& premise : premises) {
      if (premise.word != word) continue;
      const WordRange read_alike{0, low_mask(store_.width(word) - 1)};
      if (premise.is_signed == is_signed || is_within(range, read_alike) ||
          is_within({premise.low, premise.high}, read_alike))
        range = clipped(range, premise);
    }
    return range;
  }

  void assume(TermId condition, bool holds) {
    if (--effort_ < 0) return;
    const Op op = store_.op(condition);
    const Operands in = store_.operands(condition);
    if (op == Op::logical_not) return assume(in[0], !holds);
    if (op == (holds ? Op::logical_and : Op::logical_or)) {
      assume(in[0], holds);
      return assume(in[1], holds);
    }
    if (family_of(op) != Family::word_comparison || !(store_.word_value(in[0]) || store_.word_value(in[1]))) return;
    const bool is_first = store_.word_value(in[1]).has_value();
    const TermId word = in[is_first ? 0 : 1];
    const bool is_signed = op != Op::less_unsigned;
    const __int128_t constant = of(in[is_first ? 1 : 0], is_signed).low;
    const WordRange range = of(word, is_signed);
    Premise premise{word, is_signed, range.low, range.high};
    if (op == Op::word_equal) {
      premise.low = holds ? constant : range.low + (constant == range.low ? 1 : 0);
      premise.high = holds ? constant : range.high - (constant == range.high ? 1 : 0);
    } else if (is_first == holds) {
      premise.high = constant - (holds ? 1 : 0);
    } else {
      premise.low = constant + (holds ? 1 : 0);
    }
    if (const WordRange rest = clipped(range, premise); !is_within(range, rest)) confine(word, is_signed, rest);
  }

  Premises premises;

 private:
  /// Also confines the word that this one is a shifted, widened or narrowed copy of.
  void confine(TermId word, bool is_signed, const WordRange& range) {
    premises.push_back({word, is_signed, range.low, range.high});
    const WordRange whole = whole_range(store_.width(word), true);
    if (--effort_ < 0 || !is_within(range, whole)) return;
    const Op op = store_.op(word);
    const Operands in = store_.operands(word);
    if (op == Op::word_add && store_.word_value(in[1])) {
      const __int128_t added = of(in[1], true).low;
      const WordRange before{range.low - added, range.high - added};
      if (is_within(before, whole)) confine(in[0], true, before);
    } else if (op == Op::concat && store_.word_value(in[0]) == 0U) {
      if (is_within(range, whole_range(store_.width(in[1]), false))) confine(in[1], false, range);
    } else if (op == Op::sign_extend ||
               (op == Op::extract && store_.first_bit(word) == 0 && is_within(of(in[0], true), whole))) {
      confine(in[0], true, range);
    }
  }

  WordRange wrapped(TermId word, bool is_signed) {
    const WordRange whole = whole_range(store_.width(word), is_signed);
    const __int128_t modulus = whole.high - whole.low + 1;
    WordRange range = --effort_ < 0 && !store_.word_value(word) ? whole : congruent(word);
    const __int128_t first = whole.low + ((range.low - whole.low) & (modulus - 1));
    range = {first, first + (range.high - range.low), range.step};
    if (range.high <= whole.high) return range;
    // Wrapping keeps only the power of two in the step.
    const __int128_t step = common_step(range.step, modulus);
    const __int128_t low = whole.low + (first - whole.low) % step;
    return {low, low + modulus - step, step};
  }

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

  WordRange arm(TermId condition, bool holds, TermId word) {
    if (store_.word_value(word)) return tighter(word);
    const std::size_t before = premises.size();
    assume(condition, holds);
    const WordRange range = tighter(word);
    premises.resize(before);
    return range;
  }

  WordRange congruent(TermId word) {
    const WordRange anything = whole_range(store_.width(word), false);
    if (const auto value = store_.word_value(word)) return {*value, *value, 0};
    if (store_.is_input(word)) return range_of_variable(store_.tensor(word));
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
        const WordRange a = arm(in[0], true, in[1]);
        const WordRange b = arm(in[0], false, in[2]);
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
    if (op == Op::divide_signed || op == Op::divide_unsigned) return WordRange{x.low / by, x.high / by};
    return WordRange{std::clamp<__int128_t>(x.low, 1 - by, 0), std::clamp<__int128_t>(x.high, 0, by - 1)};
  }

  const Store& store_;
  int effort_ = 128;
};

}  // namespace

void assume(const Store& store, TermId condition, bool holds, Premises& premises) {
  RangeFinder finder(store, std::move(premises));
  finder.assume(condition, holds);
  premises = std::move(finder.premises);
}

WordRange range_of_word(const Store& store, TermId word, bool is_signed, const Premises& premises) {
  return RangeFinder(store, premises).of(word, is_signed);
}

WordRange whole_range(unsigned width, bool is_signed) {
  const __int128_t low = is_signed ? -(__int128_t{1} << (width - 1)) : 0;
  return {low, low + low_mask(width)};
}

__int128_t common_step(__int128_t a, __int128_t b) {
  while (b != 0) a = std::exchange(b, a % b);
  return a < 0 ? -a : a;
}

}  // namespace kerneq::term
