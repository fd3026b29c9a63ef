#include "term/linear.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace kerneq::term {
namespace {

/// a + factor * b
Linear combined(Linear a, std::uint64_t factor, const Linear& b) {
  const auto key = [](const Linear::Part& part) { return std::tuple(part.word, part.is_signed); };
  a.constant += factor * b.constant;
  for (const Linear::Part& part : b.parts) {
    auto* place = std::ranges::lower_bound(a.parts, key(part), {}, key);
    if (place == a.parts.end() || key(*place) != key(part))
      place = a.parts.insert(place, {part.word, part.is_signed, 0, part.range});
    place->factor = static_cast<std::int64_t>(place->factor + factor * part.factor);
  }
  return a;
}

/// With the least factors that are the same modulo 2^width.
Linear narrowed(Linear form, unsigned width) {
  for (Linear::Part& part : form.parts) part.factor = sign_extend(part.factor & low_mask(width), width);
  const auto gone = std::remove_if(form.parts.begin(), form.parts.end(), [](const auto& x) { return x.factor == 0; });
  form.parts.erase(gone, form.parts.end());
  return form;
}

class Lineariser {
 public:
  Lineariser(Store& store, const Premises& premises) : store_(store), premises_(premises) {}

  /// The word as a number.
  Linear exact(TermId word, bool is_signed) {
    const unsigned width = store_.width(word);
    Linear form = narrowed(undivided(congruent(word)), width);
    if (width == 64) return form;
    const WordRange whole = whole_range(width, is_signed);
    const WordRange spread = form.spread();
    const __int128_t least = whole.low + ((spread.low + form.constant - whole.low) & low_mask(width));
    if (least + (spread.high - spread.low) > whole.high) return alone(word, is_signed);
    form.constant = static_cast<std::uint64_t>(least - spread.low);
    return form;
  }

 private:
  [[nodiscard]] Linear alone(TermId word, bool is_signed) const {
    return {{{word, is_signed, 1, range_of_word(store_, word, is_signed, premises_)}}};
  }

  /// With x for `x / c * c + x % c`, as in a slot of a paged cache.
  Linear undivided(const Linear& form) {
    for (const Linear::Part& rest : form.parts.size() > 1 ? std::span(form.parts) : std::span<const Linear::Part>()) {
      const Op op = store_.op(rest.word);
      const Operands in = store_.operands(rest.word);
      const bool is_field = op == Op::extract && store_.first_bit(rest.word) == 0 && !rest.is_signed;
      const bool is_remainder =
          (op == Op::remainder_signed || op == Op::remainder_unsigned) && store_.word_value(in[1]);
      if (!is_field && !is_remainder) continue;
      const unsigned width = store_.width(in[0]);
      const unsigned low = store_.width(rest.word);
      const std::int64_t divisor =
          is_field ? sign_extend(std::uint64_t{1} << low, width) : sign_extend(store_.payload(in[1]), width);
      if (divisor < 2 || (is_remainder && !rest.is_signed)) continue;
      const TermId quotient =
          is_field ? store_.extract(in[0], low, width - low)
                   : store_.make(op == Op::remainder_signed ? Op::divide_signed : Op::divide_unsigned, in[0], in[1]);
      const Linear both{{{quotient, true, divisor}, {rest.word, rest.is_signed, 1}}};
      const Linear::Part wanted{quotient, true, static_cast<std::int64_t>(std::uint64_t(rest.factor) * divisor)};
      if (std::ranges::count(form.parts, wanted) == 0) continue;
      const Linear others = narrowed(combined(form, -std::uint64_t(rest.factor), both), 64);
      return combined(others, rest.factor, exact(in[0], op != Op::remainder_unsigned));
    }
    return form;
  }

  /// A number that is the word, modulo its width.
  Linear congruent(TermId word) {
    if (const auto value = store_.word_value(word)) return {{}, *value};
    if (store_.is_input(word)) return alone(word, is_signed_integer(store_.tensor(word).type));
    const Operands in = store_.operands(word);
    switch (--effort_ < 0 ? Op::variable : store_.op(word)) {
      case Op::word_add:
      case Op::word_subtract: {
        const Linear left = congruent(in[0]);
        return combined(left, store_.op(word) == Op::word_add ? 1 : ~std::uint64_t{0}, congruent(in[1]));
      }
      case Op::word_multiply:
        if (const auto factor = store_.word_value(in[1])) return combined({}, *factor, congruent(in[0]));
        break;
      case Op::sign_extend: return exact(in[0], true);
      case Op::concat: {
        const Linear low = exact(in[1], false);
        return combined(low, std::uint64_t{1} << store_.width(in[1]), congruent(in[0]));
      }
      case Op::extract: {
        const unsigned first = store_.first_bit(word);
        Linear form = congruent(in[0]);
        // How many high bits a compiler keeps of a quotient depends on what it is multiplied by.
        if (first == 63 || !form.moves_by(std::int64_t{1} << first))
          return alone(store_.extract(in[0], first, store_.width(in[0]) - first), true);
        for (Linear::Part& part : form.parts) part.factor >>= first;
        form.constant >>= first;
        return form;
      }
      default: break;
    }
    return alone(word, true);
  }

  Store& store_;
  const Premises& premises_;
  int effort_ = 64;
};

}  // namespace

Linear Linear::of(Store& store, TermId word, const Premises& premises) {
  return Lineariser(store, premises).exact(word, false);
}

WordRange Linear::spread() const {
  constexpr __int128_t kVast = __int128_t{1} << 100U;
  WordRange total{0, 0, 0};
  for (const Part& part : parts) {
    if (std::fabs(static_cast<Number>(part.factor)) * std::max(-part.range.low, part.range.high) > kVast)
      return {-kVast, kVast};
    const auto [low, high] = std::minmax({part.factor * part.range.low, part.factor * part.range.high});
    total = {total.low + low, total.high + high, common_step(total.step, part.factor * part.range.step)};
  }
  return total;
}

Linear Linear::times(std::int64_t factor) const { return combined({}, factor, *this); }

bool Linear::moves_by(std::int64_t divisor) const {
  return std::ranges::all_of(parts, [&](const Part& part) { return part.factor % divisor == 0; });
}

TermId Linear::in_units_of(Store& store, std::int64_t divisor) const {
  TermId sum = store.word(64, 0);
  for (const Part& part : parts) {
    const TermId wide = part.is_signed ? store.sign_extend(part.word, 64) : store.zero_extend(part.word, 64);
    sum = store.make(Op::word_add, sum, store.make(Op::word_multiply, wide, store.word(64, part.factor / divisor)));
  }
  return sum;
}

}  // namespace kerneq::term
