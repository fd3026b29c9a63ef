#include "term/extended.h"

#include <cmath>
#include <utility>

#include "base/budget.h"
#include "term/ops.h"
#include "term/shallow.h"

namespace kerneq::term {
namespace {

/// A condition that knows its store, so that the rules below read as logic.
struct Truth {
  Store* store;
  TermId id;

  /// Most are, and asking the store about each would cost more than the rest of an operation.
  [[nodiscard]] bool is_known() const { return id == kTrue || id == kFalse; }
  Truth operator!() const { return {store, is_known() ? truth(id == kFalse) : store->negation(id)}; }
  Truth operator&(Truth other) const {
    return is_known() ? (id == kTrue ? other : *this) : Truth{store, store->both(id, other.id)};
  }
  Truth operator|(Truth other) const {
    return is_known() ? (id == kFalse ? other : *this) : Truth{store, store->either(id, other.id)};
  }
  [[nodiscard]] TermId pick(TermId then, TermId otherwise) const { return store->select(id, then, otherwise); }
};

class Parts {
 public:
  Parts(Store& store, TermId real) : Parts(store, store.split(real)) {}

  [[nodiscard]] Truth infinite() const { return plus | minus; }
  [[nodiscard]] Truth ordinary() const { return !(nan | infinite()); }
  [[nodiscard]] Truth positive() const { return plus | (ordinary() & holds(Op::less, kZero, with_its_sign())); }
  [[nodiscard]] Truth negative() const { return minus | (ordinary() & holds(Op::less, with_its_sign(), kZero)); }
  [[nodiscard]] Truth holds(Op op, TermId x, TermId y) const { return {nan.store, nan.store->make(op, x, y)}; }

  /// Counts in the infinities and NaN that a partial or marked finite part may hide.
  [[nodiscard]] Parts exposed() const {
    if (!finite.has(TermId::kFlags)) return *this;
    const Truth hidden = ordinary() & !holds(Op::equal, nan.store->make(Op::subtract, finite, finite), kZero);
    Parts all = *this;
    all.nan = nan | (hidden & !holds(Op::equal, finite, finite));
    all.plus = plus | (hidden & holds(Op::less, kZero, finite));
    all.minus = minus | (hidden & holds(Op::less, finite, kZero));
    return all;
  }

  Truth nan;
  Truth plus;
  Truth minus;
  TermId finite;

 private:
  /// A term with the sign of the finite part. Compilers multiply by 1 / c in place of dividing by a literal c.
  [[nodiscard]] TermId with_its_sign() const {
    const Store& store = *nan.store;
    if (store.op(finite) != Op::divide) return finite;
    const TermId divisor = store.right(finite);
    const bool is_reciprocal =
        store.literal_value(store.left(finite)) == 1 && store.literal_value(divisor).value_or(0) != 0;
    return is_reciprocal ? divisor : finite;
  }

  Parts(Store& store, const Extended& parts)
      : nan{&store, parts.nan}, plus{&store, parts.plus}, minus{&store, parts.minus}, finite(parts.finite) {}
};

/// Where `nan` holds too, it wins.
TermId join(Truth nan, Truth plus, Truth minus, TermId finite) {
  Store& store = *nan.store;
  const Parts rest(store, finite);
  const Truth ordinary = !(nan | plus | minus);
  return store.join({(nan | (ordinary & rest.nan)).id, (((!nan) & plus) | (ordinary & rest.plus)).id,
                     (((!nan) & minus) | (ordinary & rest.minus)).id, rest.finite});
}

TermId add(Store& store, const Parts& x, const Parts& y) {
  const auto spoils = [](const Parts& infinity, const Parts& other) {
    return (infinity.plus & (other.minus | other.nan)) | (infinity.minus & (other.plus | other.nan));
  };
  return join(x.nan | y.nan | spoils(x, y.exposed()) | spoils(y, x.exposed()), x.plus | y.plus, x.minus | y.minus,
              store.make(Op::add, x.finite, y.finite));
}

TermId multiply(Store& store, const Parts& x, const Parts& y) {
  const Truth infinite = x.infinite() | y.infinite();
  const Truth plus = (x.positive() & y.positive()) | (x.negative() & y.negative());
  const Truth minus = (x.positive() & y.negative()) | (x.negative() & y.positive());
  return join(x.nan | y.nan | (infinite & !(plus | minus)), infinite & plus, infinite & minus,
              store.make(Op::multiply, x.finite, y.finite));
}

TermId divide(Store& store, const Parts& x, const Parts& y) {
  const Truth by_literal_zero = y.ordinary() & Truth{&store, y.finite == kZero ? kTrue : kFalse};
  const Truth infinite = (x.infinite() & y.ordinary()) | by_literal_zero;
  const Truth plus = (x.positive() & !y.negative()) | (x.negative() & y.negative());
  const Truth minus = (x.negative() & !y.negative()) | (x.positive() & y.negative());
  const Truth nan =
      x.nan | y.nan | (x.infinite() & y.exposed().infinite()) | (infinite & (y.exposed().nan | !(plus | minus)));
  const TermId quotient = y.finite == kZero ? kZero : store.make(Op::divide, x.finite, y.finite);
  return join(nan, infinite & plus, infinite & minus,
              y.infinite().pick(store.make(Op::multiply, x.finite, kZero), quotient));
}

TermId extremum(Store& store, Op op, const Parts& x, const Parts& y) {
  const bool is_max = op == Op::max;
  const Truth wins = is_max ? x.plus | y.plus : x.minus | y.minus;
  const Truth loses = (!x.ordinary()) & (!y.ordinary()) & !wins;
  const TermId both = store.make(op, x.finite, y.finite);
  const TermId seed = is_max ? kMinusInfinity : kInfinity;
  const auto alone = [&](const Parts& own, const Parts& other) {
    const Truth is_seed = is_max ? other.minus : other.plus;
    if (is_seed.id == kFalse || !keeps_seed(store, op, own.finite, seed)) return own.finite;
    const TermId seeded = store.make(op, own.finite, seed);
    return other.nan.pick(own.finite, seeded);
  };
  const TermId first = alone(x, y);
  return join(x.nan & y.nan, is_max ? wins : loses, is_max ? loses : wins,
              x.ordinary().pick(y.ordinary().pick(both, first), alone(y, x)));
}

/// As in C, 1 to any power is 1, and so is anything to the power 0.
TermId power(Store& store, const Parts& x, const Parts& y) {
  if ((x.infinite() | y.infinite()).id != kFalse) throw Undecided("a power of an infinity is not modelled");
  const Truth is_one =
      (x.ordinary() & x.holds(Op::equal, x.finite, kOne)) | (y.ordinary() & y.holds(Op::equal, y.finite, kZero));
  const Truth never{&store, kFalse};
  return join((x.nan | y.nan) & !is_one, never, never, is_one.pick(kOne, store.make(Op::pow, x.finite, y.finite)));
}

}  // namespace

bool keeps_seed(const Store& store, Op op, TermId x, TermId y) {
  if ((op != Op::max || y != kMinusInfinity) && (op != Op::min || y != kInfinity)) return false;
  const Operands in = store.operands(x);
  if (x.has(TermId::kNonFinite) || (store.op(x) == op && (in[0] == y || in[1] == y))) return false;
  return may_be_undefined(store, x);
}

Extended Store::split(TermId real) const {
  Extended parts;
  real = exact(real);
  while (real.has(TermId::kNonFinite)) {
    const Operands arms = op(real) == Op::select ? operands(real) : Operands{kTrue, real, kZero};
    (arms[1] == kNaN ? parts.nan : arms[1] == kInfinity ? parts.plus : parts.minus) = arms[0];
    real = arms[2];
  }
  parts.finite = real;
  return parts;
}

TermId Store::join(const Extended& parts) {
  TermId real = parts.finite;
  for (const auto& [condition, value] :
       {std::pair{parts.minus, kMinusInfinity}, {parts.plus, kInfinity}, {parts.nan, kNaN}}) {
    if (condition == kTrue) return value;
    if (condition != kFalse) real = intern_select(condition, value, real);
  }
  return real;
}

TermId extended_select(Store& store, TermId condition, TermId then, TermId otherwise) {
  const Parts x(store, then);
  const Parts y(store, otherwise);
  const Truth choice{&store, condition};
  TermId finite = x.finite;
  if (x.ordinary().id == kFalse) {
    finite = y.finite;
  } else if (y.ordinary().id != kFalse) {
    finite = choice.pick(x.finite, y.finite);
  }
  return store.join({choice.pick(x.nan.id, y.nan.id), choice.pick(x.plus.id, y.plus.id),
                     choice.pick(x.minus.id, y.minus.id), finite});
}

TermId extended_unary(Store& store, Op op, TermId x) {
  const Parts parts(store, x);
  TermId finite = store.make(op, parts.finite);
  if (op == Op::negate) return join(parts.nan, parts.minus, parts.plus, finite);
  Truth nan = parts.nan;
  Truth plus{&store, kFalse};
  Truth minus = plus;
  const Function& function = function_of(op);
  for (const auto& [where, limit] :
       {std::pair{parts.minus, function.at_minus_infinity}, {parts.plus, function.at_plus_infinity}}) {
    if (std::isfinite(limit.value)) {
      const TermId unit = limit.times_pi ? store.make(Op::acos, store.literal(Type::f32, -1)) : kOne;
      finite = where.pick(store.make(Op::multiply, store.literal(Type::f32, limit.value), unit), finite);
    } else {
      Truth& outcome = std::isnan(limit.value) ? nan : limit.value > 0 ? plus : minus;
      outcome = outcome | where;
    }
  }
  return join(nan, plus, minus, finite);
}

TermId extended_binary(Store& store, Op op, TermId x, TermId y) {
  // Both ends of a butterfly must get the same term.
  if (op != Op::subtract && op != Op::divide && op != Op::pow && y < x) std::swap(x, y);
  switch (op) {
    case Op::add: return add(store, {store, x}, {store, y});
    case Op::subtract: return add(store, {store, x}, {store, store.make(Op::negate, y)});
    case Op::multiply: return multiply(store, {store, x}, {store, y});
    case Op::divide: return divide(store, {store, x}, {store, y});
    case Op::max:
    case Op::min: return extremum(store, op, {store, x}, {store, y});
    default: return power(store, {store, x}, {store, y});
  }
}

TermId extended_compare(Store& store, Op op, TermId x, TermId y) {
  const Parts a = Parts(store, x).exposed();
  const Parts b = Parts(store, y).exposed();
  const Truth ordinary = a.ordinary() & b.ordinary();
  const Truth finite = ordinary.id == kFalse ? ordinary : ordinary & a.holds(op, a.finite, b.finite);
  const Truth same_infinity = (a.plus & b.plus) | (a.minus & b.minus);
  const Truth ordered = !(a.nan | b.nan);
  switch (op) {
    case Op::less: return (finite | (ordered & (a.minus | b.plus) & !same_infinity)).id;
    case Op::less_equal: return (finite | (ordered & (a.minus | b.plus))).id;
    case Op::equal: return (finite | same_infinity).id;
    default: return (finite | !(ordinary | same_infinity | (a.nan & b.nan))).id;
  }
}

}  // namespace kerneq::term
