#include "decide/prove/clamps.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

constexpr double kNoBound = std::numeric_limits<double>::infinity();
/// Integers of this many bits, and their sums, are exact as doubles.
constexpr unsigned kWidestClamp = 48;

/// The value of a literal that is an integer of moderate size.
std::optional<double> whole_literal(const term::Store& store, TermId real) {
  const auto value = store.literal_value(real);
  return value && *value == std::floor(*value) && std::fabs(*value) < 0x1p50 ? value : std::nullopt;
}

bool is_rounding(Op op) { return op == Op::rint || op == Op::floor; }

}  // namespace

Clamps::Clamp Clamps::Clamp::within(double least, double most) const {
  return {core, std::clamp(low, least, most), std::clamp(high, least, most)};
}

Clamps::Clamp Clamps::of_real(TermId real) {
  // From the outside in: each step finds a clamp that comes before those found so far.
  Clamp clamp{real, -kNoBound, kNoBound};
  std::optional<Op> rounding;
  for (;;) {
    const Op op = store_.op(clamp.core);
    const term::Operands in = store_.operands(clamp.core);
    if (is_rounding(op) && !rounding) {
      rounding = op;
      clamp.core = in[0];
      continue;
    }
    if (op != Op::max && op != Op::min) break;
    const std::size_t side = whole_literal(store_, in[0]) ? 0 : 1;
    const auto bound = whole_literal(store_, in[side]);
    if (!bound) break;
    clamp = Clamp{in[1 - side], op == Op::max ? *bound : -kNoBound, op == Op::min ? *bound : kNoBound}.within(
        clamp.low, clamp.high);
  }
  if (rounding) clamp.core = store_.make(*rounding, clamp.core);
  return clamp;
}

/// A number that is the word modulo its width, with bounds that are finite, and as tight as the core's range shows.
std::optional<Clamps::Clamp> Clamps::of_word(TermId word) {
  const Op op = store_.op(word);
  if (op != Op::to_signed && op != Op::to_unsigned) return std::nullopt;
  const double count = std::ldexp(1.0, static_cast<int>(store_.width(word)));
  const double least = op == Op::to_signed ? -count / 2 : 0;
  const Clamp clamp = of_real(store_.operands(word)[0]).within(least, least + count - 1);
  const Interval range = ranges_.range(clamp.core);
  const Clamp tight = Clamp{clamp.core, std::floor(range.low), std::ceil(range.high)}.within(clamp.low, clamp.high);
  const bool is_exact = store_.width(word) <= kWidestClamp || Interval{tight.low, tight.high}.fits(kWidestClamp, true);
  return is_exact ? std::optional(tight) : std::nullopt;
}

std::optional<Clamps::Clamp> Clamps::of_word(TermId word, bool is_signed) {
  const auto clamp = of_word(word);
  return clamp && Interval{clamp->low, clamp->high}.fits(store_.width(word), is_signed) ? clamp : std::nullopt;
}

Clamps::Clamp Clamps::shifted(const Clamp& clamp, double distance) {
  return {store_.make(Op::add, clamp.core, store_.literal(Type::f64, distance)), clamp.low + distance,
          clamp.high + distance};
}

TermId Clamps::as_real(const Clamp& clamp) {
  const Interval range = ranges_.range(clamp.core);
  TermId real = clamp.core;
  if (range.low < clamp.low) real = store_.make(Op::max, real, store_.literal(Type::f64, clamp.low));
  if (range.high > clamp.high) real = store_.make(Op::min, real, store_.literal(Type::f64, clamp.high));
  return real;
}

/// None if the number may wrap.
std::optional<TermId> Clamps::as_word(const Clamp& clamp, unsigned width) {
  if (width > kWidestClamp) return std::nullopt;
  for (const double turn : {0.0, std::ldexp(1.0, static_cast<int>(width))}) {
    for (const bool is_signed : {true, false}) {
      if (Interval{clamp.low + turn, clamp.high + turn}.fits(width, is_signed))
        return store_.to_integer(is_signed ? Op::to_signed : Op::to_unsigned, as_real(shifted(clamp, turn)), width);
    }
  }
  return std::nullopt;
}

/// The integer maximum or minimum of a quantised value and a constant.
std::optional<TermId> Clamps::merged_choice(TermId select) {
  const term::Operands parts = store_.operands(select);
  const Op relation = store_.op(parts[0]);
  if (relation != Op::less_signed && relation != Op::less_unsigned) return std::nullopt;
  const term::Operands sides = store_.operands(parts[0]);
  const std::size_t fixed = store_.word_value(sides[0]) ? 0 : 1;
  const std::size_t fixed_arm = store_.word_value(parts[1]) ? 1 : 2;
  if (!store_.word_value(sides[fixed]) || !store_.word_value(parts[fixed_arm]) ||
      parts[3 - fixed_arm] != sides[1 - fixed])
    return std::nullopt;
  const bool is_signed = relation == Op::less_signed;
  const auto clamp = of_word(sides[1 - fixed], is_signed);
  if (!clamp) return std::nullopt;
  const unsigned width = store_.width(select);
  const auto number = [&](TermId constant) {
    return static_cast<double>(is_signed ? sign_extend(store_.payload(constant), width)
                                         : static_cast<std::int64_t>(store_.payload(constant)));
  };
  // The test parts the integers between `last_below` and the next, and either will do as the bound.
  const double last_below = number(sides[fixed]) - (fixed == 1 ? 1 : 0);
  const double bound = number(parts[fixed_arm]);
  if (bound != last_below && bound != last_below + 1) return std::nullopt;
  const bool raises = (fixed == 1) == (fixed_arm == 1);
  return as_word(raises ? clamp->within(bound, kNoBound) : clamp->within(-kNoBound, bound), width);
}

/// A quantised value plus a zero point.
std::optional<TermId> Clamps::merged_sum(TermId sum) {
  const term::Operands in = store_.operands(sum);
  const std::size_t side = of_word(in[0]) ? 0 : 1;
  const auto clamp = of_word(in[side]);
  if (!clamp) return std::nullopt;
  const TermId other = in[1 - side];
  const unsigned width = store_.width(sum);
  if (const auto bits = store_.word_value(other))
    return as_word(shifted(*clamp, static_cast<double>(sign_extend(*bits, width))), width);
  if (of_word(other)) return std::nullopt;
  const TermId total = store_.make(Op::add, as_real(*clamp), store_.make(Op::from_signed, other));
  const Interval range = ranges_.range(total);
  return as_word({total, std::floor(range.low), std::ceil(range.high)}, width);
}

std::optional<TermId> Clamps::merged(TermId term) {
  const term::Operands in = store_.operands(term);
  const auto resized = [&](const std::optional<Clamp>& clamp) {
    return clamp ? as_word(*clamp, store_.width(term)) : std::nullopt;
  };
  switch (const Op op = store_.op(term)) {
    case Op::max:
    case Op::min:
    case Op::rint:
    case Op::floor: {
      const Clamp clamp = of_real(term);
      return is_rounding(store_.op(clamp.core)) ? std::optional(as_real(clamp)) : std::nullopt;
    }
    case Op::from_signed:
    case Op::from_unsigned: {
      const auto clamp = of_word(in[0], op == Op::from_signed);
      return clamp ? std::optional(as_real(*clamp)) : std::nullopt;
    }
    case Op::to_signed:
    case Op::to_unsigned: return resized(of_word(term));
    case Op::extract: return store_.first_bit(term) == 0 ? resized(of_word(in[0])) : std::nullopt;
    case Op::sign_extend: return resized(of_word(in[0], true));
    case Op::concat: return store_.word_value(in[0]) == 0U ? resized(of_word(in[1], false)) : std::nullopt;
    case Op::word_add: return merged_sum(term);
    case Op::select: return merged_choice(term);
    default: return std::nullopt;
  }
}

}  // namespace kerneq::prove
