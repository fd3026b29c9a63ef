// `Op::round` on fractions and balls.
#include "term/round.h"

#include "decide/exact/operations.h"

namespace kerneq::exact {
namespace {

using term::Accuracy;
using term::Stamp;

arf_ptr middle(Ball& ball) { return arb_midref(ball.get()); }

arf_rnd_t direction_of(Rounding rounding) {
  switch (rounding) {
    case Rounding::down: return ARF_RND_FLOOR;
    case Rounding::up: return ARF_RND_CEIL;
    case Rounding::toward_zero: return ARF_RND_DOWN;
    case Rounding::nearest: break;
  }
  return ARF_RND_NEAR;
}

void round_in_place(arf_ptr x, Stamp stamp) {
  const int least = term::least_exponent(stamp.format);
  const int bits = precision(stamp.format);
  if (stamp.accuracy != Accuracy::exact && arf_cmpabs_2exp_si(x, least) >= 0) {
    arf_set_round(x, x, bits, direction_of(stamp.rounding));
  } else if (stamp.accuracy != Accuracy::exact) {
    Rational units;
    arf_mul_2exp_si(x, x, bits - 1 - least);
    arf_get_fmpz(fmpq_numref(units.get()), x, direction_of(stamp.rounding));
    arf_set_fmpz(x, fmpq_numref(units.get()));
    arf_mul_2exp_si(x, x, least + 1 - bits);
  }
  if (stamp.flushes && arf_cmpabs_2exp_si(x, least) < 0) arf_zero(x);
}

/// The midpoints of the two balls are binary numbers on either side of a finite value.
std::pair<Ball, Ball> ends_of(const Value& x, Precision precision) {
  std::pair<Ball, Ball> ends;
  if (x.is_rational()) {
    arf_set_fmpq(middle(ends.first), x.rational().get(), precision, ARF_RND_FLOOR);
    arf_set_fmpq(middle(ends.second), x.rational().get(), precision, ARF_RND_CEIL);
  } else {
    arb_get_interval_arf(middle(ends.first), middle(ends.second), x.ball().get(), precision);
  }
  return ends;
}

Value determined(const Value& x, Stamp stamp, Precision precision) {
  auto [low, high] = ends_of(x, precision);
  if (x.is_rational()) {
    // No float and no tie lies strictly between the ends, so their mean rounds as the fraction does.
    arf_add(middle(low), middle(low), middle(high), ARF_PREC_EXACT, ARF_RND_DOWN);
    arf_mul_2exp_si(middle(low), middle(low), -1);
    high = low;
  }
  round_in_place(middle(low), stamp);
  round_in_place(middle(high), stamp);
  if (stamp.accuracy == Accuracy::exact && arb_is_zero(low.get()) == 0 && arb_is_zero(high.get()) == 0 && x.sign())
    return x;
  arb_union(low.get(), low.get(), high.get(), precision);
  return Value(std::move(low));
}

/// Covers both. If `rounded` is one number, that is an end of the ball, so a floor or a comparison can be decided.
Value either_of(const Value& rounded, const Value& x, Precision precision) {
  if (rounded.identical(x) || !rounded.is_finite()) return rounded;
  Ball both = rounded.enclosure(precision);
  const std::optional<int> side = order(x, rounded, precision);
  if (arb_is_exact(both.get()) == 0 || !side) {
    arb_union(both.get(), both.get(), x.enclosure(precision).get(), precision);
    return Value(std::move(both));
  }
  Ball gap;
  arb_sub(gap.get(), x.enclosure(precision).get(), both.get(), precision);
  arb_mul_2exp_si(gap.get(), gap.get(), -1);
  arb_get_mag(arb_radref(both.get()), gap.get());
  arb_zero(gap.get());
  arf_set_mag(middle(gap), arb_radref(both.get()));
  (*side > 0 ? arb_add : arb_sub)(both.get(), both.get(), gap.get(), precision);
  return Value(std::move(both));
}

}  // namespace

Value round(const Value& x, Stamp stamp, Precision precision) {
  if (!x.is_finite()) return x;
  if (term::is_determined(stamp)) return determined(x, stamp, precision);
  if (stamp.accuracy == Accuracy::fusable) return either_of(determined(x, stamp, precision), x, precision);
  const std::optional<term::RoundingError> error = term::error_of(stamp);
  if (!error) return {};
  Ball result = x.enclosure(precision);
  Ball reach(Rational::of(error->absolute).get(), precision);
  Ball size;
  arb_abs(size.get(), result.get());
  arb_addmul(reach.get(), size.get(), Ball(Rational::of(error->relative).get(), precision).get(), precision);
  arb_add_error(result.get(), reach.get());
  return Value(std::move(result));
}

}  // namespace kerneq::exact
