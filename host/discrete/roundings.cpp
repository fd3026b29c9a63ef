#include "discrete/roundings.h"

#include <cmath>

#include "decide/prove/substitution.h"
#include "term/magic.h"
#include "term/round.h"
#include "term/shallow.h"

namespace kerneq::discrete {
namespace {

using term::Accuracy;
using term::Op;
using term::TermId;

bool is_narrower(Type inner, Type outer) {
  return precision(inner) <= precision(outer) && term::least_exponent(inner) >= term::least_exponent(outer);
}

bool is_power_of_two(std::optional<double> value, bool at_least_one) {
  int exponent = 0;
  return value && std::frexp(std::fabs(*value), &exponent) == 0.5 && (at_least_one ? exponent >= 1 : exponent <= 1);
}

}  // namespace

bool Roundings::is_held(TermId real, Type format, int& effort) {
  if (const auto value = store_.literal_value(real))
    return !std::isfinite(*value) || round_to(format, *value) == *value;
  if (store_.is_input(real)) return is_narrower(store_.tensor(real).type, format);
  if (--effort < 0) return false;
  if (term::is_plainly_whole(store_, real) && magnitude(ranges_.range(real)).high <= std::ldexp(1, precision(format)))
    return true;
  const Op op = store_.op(real);
  if (op == Op::sum) return false;
  const TermId x = store_.left(real);
  const TermId y = store_.right(real);
  const auto holds = [&](TermId operand) { return is_held(operand, format, effort); };
  if (op == Op::negate || op == Op::abs || op == Op::floor || op == Op::rint) return holds(x);
  if (op == Op::max || op == Op::min || op == Op::select) return holds(x) && holds(y);
  if (op == Op::from_bits) return is_narrower(store_.format(real), format);
  if (op == Op::round) {
    const term::Stamp stamp = term::stamp_of_round(store_, real);
    return stamp.accuracy != Accuracy::fusable && is_narrower(stamp.format, format);
  }
  // Scaling up by a power of two loses no bit.
  if (op == Op::add) return x == y && holds(x);
  if (op == Op::divide) return is_power_of_two(store_.literal_value(y), false) && holds(x);
  return op == Op::multiply && ((is_power_of_two(store_.literal_value(x), true) && holds(y)) ||
                                (is_power_of_two(store_.literal_value(y), true) && holds(x)));
}

std::optional<Roundings::MagicSum> Roundings::magic_sum(TermId real, Type format) {
  const Op op = store_.op(real);
  if (op != Op::add && op != Op::subtract) return std::nullopt;
  const term::Operands in = store_.operands(real);
  for (const auto& [x, other] : {std::pair{in[0], in[1]}, {in[1], in[0]}}) {
    const double constant = store_.literal_value(other).value_or(0) * (op == Op::add ? 1 : -1);
    if (!term::is_magic(format, constant) || (op == Op::subtract && other != in[1])) continue;
    const double least = std::ldexp(1, std::ilogb(constant));
    const double grid = std::ldexp(least, 1 - precision(format));
    const term::Interval range = constant > 0 ? ranges_.range(real) : -ranges_.range(real);
    if (range.low >= least && range.high <= 2 * least && std::fmod(constant, 2 * grid) == 0)
      return MagicSum{x, constant, grid};
  }
  return std::nullopt;
}

TermId Roundings::rounded(TermId real, term::Stamp stamp) {
  constexpr int kEffort = 32;
  stamp.launch = stamp.location = 0;
  term::Extended parts = store_.split(real);
  const TermId x = parts.finite;
  if (stamp.accuracy == Accuracy::exact && !stamp.flushes) return real;
  if (int effort = kEffort; term::is_ieee(stamp) && is_held(x, stamp.format, effort)) {
    // An operation that flushes has flushed its operands, and an exact result of those is no smaller than one of them.
    const bool may_flush = stamp.accuracy == Accuracy::exact && !term::is_plainly_whole(store_, x) &&
                           magnitude(ranges_.range(x)).low < std::ldexp(1, term::least_exponent(stamp.format));
    if (!may_flush) return real;
  }
  if (stamp.accuracy == Accuracy::exact) stamp.accuracy = Accuracy::rounded;
  if (stamp.accuracy == Accuracy::atomic) stamp.accuracy = Accuracy::undocumented;
  if (const auto value = store_.literal_value(x); value && term::is_determined(stamp)) {
    parts.finite = store_.literal(Type::f64, static_cast<double>(term::round_as(stamp, *value)));
    return store_.join(parts);
  }
  // match:  x + 1.5 * 2^23, rounded to an f32
  // if:     the sum stays where floats are 1 apart
  // result: rint(x) + 1.5 * 2^23; other magic constants likewise
  if (const auto sum = stamp.accuracy == Accuracy::rounded ? magic_sum(x, stamp.format) : std::nullopt) {
    const auto negated = [&](TermId term) { return store_.make(Op::negate, term); };
    const auto times = [&](TermId term, double factor) {
      return store_.make(Op::multiply, term, store_.literal(Type::f64, factor));
    };
    const TermId steps = times(sum->x, 1 / sum->grid);
    const bool goes_up =
        stamp.rounding == Rounding::up || (stamp.rounding == Rounding::toward_zero && sum->constant < 0);
    const TermId whole = goes_up ? negated(store_.make(Op::floor, negated(steps)))
                                 : store_.make(stamp.rounding == Rounding::nearest ? Op::rint : Op::floor, steps);
    parts.finite = store_.make(Op::add, times(whole, sum->grid), store_.literal(Type::f64, sum->constant));
    return store_.join(parts);
  }
  // match:  -x, rounded to nearest or toward zero
  // result: -(x, rounded)
  const bool is_odd = stamp.rounding == Rounding::nearest || stamp.rounding == Rounding::toward_zero;
  if (is_odd && term::is_determined(stamp) && store_.op(real) == Op::negate)
    return store_.make(Op::negate, rounded(store_.left(real), stamp));
  return store_.make(Op::round, real, store_.word(64, stamp.bits()));
}

TermId Roundings::overflowed(TermId real, term::Stamp stamp) {
  const TermId finite = store_.split(real).finite;
  const term::Interval range = ranges_.range(finite);
  const auto most = static_cast<double>(highest(stamp.format));
  const auto literal = [&](Number value) { return store_.literal(Type::f64, static_cast<double>(value)); };
  const auto beyond = [&](Number sign) { return literal(round_to(stamp.format, sign * 4 * most, stamp.rounding)); };
  term::Extended parts = store_.split(real);
  const TermId is_ordinary = store_.negation(store_.either(parts.nan, store_.either(parts.plus, parts.minus)));
  if (range.high > most)
    real = store_.select(store_.both(is_ordinary, store_.make(Op::less, literal(most), finite)), beyond(1), real);
  if (range.low < -most)
    real = store_.select(store_.both(is_ordinary, store_.make(Op::less, finite, literal(-most))), beyond(-1), real);
  return real;
}

// match:  (p || (x == 0 && q)) ? y : z, as in copysign(f(x), x) for an input x
// if:     y and z are 0 where x is
// result: p ? y : z
TermId Roundings::without_minus_zero(TermId choice) {
  if (store_.op(choice) != Op::select || choice.sort() != term::Sort::real || choice.has(TermId::kNonFinite))
    return choice;
  const term::Operands in = store_.operands(choice);
  if (store_.op(in[0]) != Op::logical_or) return choice;
  const term::Operands either = store_.operands(in[0]);
  for (const auto& [rest, at_zero] : {std::pair{either[0], either[1]}, {either[1], either[0]}}) {
    if (store_.op(at_zero) != Op::logical_and) continue;
    for (const TermId test : store_.operands(at_zero)) {
      if (store_.op(test) != Op::equal || store_.left(test) != term::kZero || !store_.right(test).is_variable())
        continue;
      prove::Substitution zeroed(store_, budget_, nullptr, [&, x = store_.right(test)](TermId node) {
        term::Operands operands = store_.operands(node);
        if (store_.op(node) == Op::element || std::ranges::count(operands, x) == 0) return node;
        std::ranges::replace(operands, x, term::kZero);
        return store_.remake(store_, node, operands);
      });
      const auto vanishes = [&](TermId arm) {
        const TermId there = zeroed.apply(arm);
        return !there.has(TermId::kNonFinite) && !ranges_.doubtful(there) && ranges_.range(there).is_within({0, 0});
      };
      if (vanishes(in[1]) && vanishes(in[2])) return store_.select(rest, in[1], in[2]);
    }
  }
  return choice;
}

TermId Roundings::bits(TermId real, TermId is_signed, Type format) {
  const unsigned width = bit_size(format);
  // match:  the bits of n + 1.5 * 2^23
  // if:     n is an integer, and the sum stays where floats are 1 apart
  // result: n + the bits of the constant
  if (const auto sum = magic_sum(real, format); sum && sum->grid == 1 && sum->constant > 0 &&
                                                term::is_plainly_whole(store_, sum->x) && !real.has(TermId::kFlags)) {
    const TermId whole = store_.to_integer(Op::to_signed, sum->x, width);
    return store_.make(Op::word_add, whole, store_.word(width, encode(format, sum->constant)));
  }
  const TermId set = store_.word(1, 1);
  const TermId sign = store_.select(is_signed, set, store_.word(1, 0));
  return store_.make(Op::concat, sign,
                     store_.extract(store_.to_bits(store_.make(Op::abs, real), format), 0, width - 1));
}

}  // namespace kerneq::discrete
