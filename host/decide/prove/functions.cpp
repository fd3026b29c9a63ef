#include "decide/prove/functions.h"

#include <flint/ulong_extras.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "decide/exact/operations.h"
#include "decide/prove/expand.h"
#include "decide/prove/maximum.h"
#include "decide/prove/sums.h"
#include "term/ops.h"
#include "term/round.h"

namespace kerneq::prove {
namespace {

using exact::Rational;
using term::Op;

constexpr Form kOne = Form::constant(1);

Scalar half(Algebra& algebra) { return algebra.scalars().of(Rational(1, 2)); }

AtomId atom_of(Algebra& algebra, Kind kind, Form operand) { return algebra.intern(kind, {&operand, 1}); }

/// A positive number as powers of primes. A part that is too long to split stays whole.
std::vector<std::pair<Scalar, std::int32_t>> prime_powers(Algebra& algebra, Scalar number) {
  Scalars& scalars = algebra.scalars();
  std::vector<std::pair<Scalar, std::int32_t>> powers;
  const Rational value = scalars.value(number);
  for (const auto& [part, sign] : {std::pair{fmpq_numref(value.get()), 1}, {fmpq_denref(value.get()), -1}}) {
    Rational odd;
    const flint_bitcnt_t twos = fmpz_val2(part);
    fmpz_fdiv_q_2exp(fmpq_numref(odd.get()), part, twos);
    if (twos != 0) powers.emplace_back(Scalar(2), sign * static_cast<std::int32_t>(twos));
    if (odd.height() > 62) {
      powers.emplace_back(scalars.of(odd), sign);
    } else if (!odd.is_one()) {
      algebra.effort().spend(odd.height() * 4);
      n_factor_t primes;
      n_factor_init(&primes);
      n_factor(&primes, fmpz_get_ui(fmpq_numref(odd.get())), 1);
      for (int i = 0; i < primes.num; ++i) {
        powers.emplace_back(scalars.integer(static_cast<std::int64_t>(primes.p[i])), sign * primes.exp[i]);
      }
    }
  }
  return powers;
}

/// A product that is not negative, as powers of atoms that are not negative either.
/// With `strictly`, the product is positive, and so are the atoms.
Factors nonnegative_parts(Algebra& algebra, Form x, bool strictly) {
  Scalars& scalars = algebra.scalars();
  Factors parts;
  for (const auto& [prime, count] : prime_powers(algebra, scalars.magnitude(x.coefficient))) {
    parts.push_back({atom_of(algebra, Kind::radicand, Form::constant(prime)), Scalar(count)});
  }
  Factors rest;
  for (const Factor factor : algebra.factors(x.monomial)) {
    const Atom& atom = algebra[factor.atom];
    if (atom.boolean && strictly) {
      rest.push_back(factor);
    } else if (atom.range.nonnegative() || !scalars.is_integer(factor.exponent)) {
      parts.push_back(factor);
    } else if (factor.exponent.is_small() && factor.exponent.payload() % 2 == 0) {
      parts.push_back({atom_of(algebra, Kind::radicand, algebra.form(factor.atom, Scalar(2))),
                       Scalar(factor.exponent.payload() / 2)});
    } else {
      rest.push_back(factor);
    }
  }
  const int sign = scalars.sign(x.coefficient);
  if (rest.empty() && sign > 0) return parts;
  // Beside a factor that may be 0, the rest may have either sign.
  const bool others_positive =
      strictly || std::ranges::all_of(parts, [&](Factor part) { return algebra[part.atom].range.nonzero(); });
  if (!others_positive) return {{atom_of(algebra, Kind::polynomial, x), Scalar(1)}};
  if (rest.size() == 1 && sign > 0 && rest[0].exponent.is_small() && !algebra[rest[0].atom].boolean) {
    parts.push_back(rest[0]);
  } else {
    const Form inside = algebra.product(std::move(rest), Scalar(sign));
    parts.push_back(
        {atom_of(algebra, algebra.any(inside, &Atom::boolean) ? Kind::polynomial : Kind::radicand, inside), Scalar(1)});
  }
  return parts;
}

/// Appends the summand, but u / (u + c) as 1 - c / (u + c), so that each way to write tanh gives the same exponentials.
void append_as_proper_fraction(Algebra& algebra, Form summand, std::vector<Form>& summands) {
  const auto factors = algebra.factors(summand.monomial);
  for (const Factor divisor : factors) {
    const Atom& atom = algebra[divisor.atom];
    if (atom.kind != Kind::polynomial || !divisor.exponent.is(-1) || atom.operands.size() != 2) continue;
    const auto [constant, leading] = std::minmax(atom.operands[0], atom.operands[1]);
    const auto shared = algebra.factors(leading.monomial);
    Factors others;
    std::ranges::copy_if(factors, std::back_inserter(others),
                         [&](Factor f) { return f != divisor && std::ranges::find(shared, f) == shared.end(); });
    if (!constant.is_constant() || others.size() + shared.size() + 1 != factors.size()) continue;
    const Form whole = algebra.multiply(algebra.product(std::move(others), summand.coefficient),
                                        algebra.raise(Form::constant(leading.coefficient), -1));
    summands.push_back(whole);
    summands.push_back(algebra.multiply(whole, algebra.product({divisor}, algebra.negate(constant).coefficient)));
    return;
  }
  summands.push_back(summand);
}

/// For a polynomial with no boolean factors.
Form exp_of_plain(Algebra& algebra, const Polynomial& polynomial) {
  constexpr double kMaxPower = 256;
  Form powers = kOne;
  Factors factors;
  for (const Form summand : polynomial) {
    const auto atom = algebra.sole_atom(summand.monomial);
    if (atom && algebra[*atom].kind == Kind::logarithm &&
        magnitude(algebra.scalars().range(summand.coefficient)).high <= kMaxPower) {
      powers = algebra.multiply(powers, power(algebra, algebra[*atom].operands[0], summand.coefficient));
    } else {
      factors.push_back({atom_of(algebra, Kind::exponential, {summand.monomial, Scalar(1)}), summand.coefficient});
    }
  }
  return algebra.multiply(powers, algebra.product(std::move(factors)));
}

/// A function of which the prover knows only its row in the table.
Form application(Algebra& algebra, Op op, Form argument) {
  const term::Function& function = term::function_of(op);
  Scalars& scalars = algebra.scalars();
  if (function.has_point() && argument == Form::constant(scalars.number(function.point.x)))
    return Form::constant(scalars.number(function.point.y));
  const bool steps = function.slope == term::Slope::steps;
  if (steps && algebra.is_whole(argument)) return argument;
  const bool mirrors = function.parity != term::Parity::none && scalars.sign(argument.coefficient) < 0;
  if (mirrors) argument = algebra.negate(argument);
  const Interval range = algebra.range(argument);
  const AtomId atom = algebra.intern(Kind::application, {&argument, 1}, function_tag(op), image(op, range), steps);
  algebra[atom].partial |= !range.is_within(function.domain);
  return mirrors && function.parity == term::Parity::odd ? algebra.negate(algebra.form(atom)) : algebra.form(atom);
}

/// Integers move out of a floor.
Form floor(Algebra& algebra, Form x) {
  Scalars& scalars = algebra.scalars();
  std::vector<Form> outside;
  Polynomial inside;
  for (Form summand : expand(algebra, x, Depth::maxima)) {
    if (summand.is_constant()) {
      outside.push_back(Form::constant(scalars.floor(summand.coefficient)));
      summand.coefficient = scalars.subtract(summand.coefficient, outside.back().coefficient);
    }
    (algebra.is_whole(summand) ? outside : inside).push_back(summand);
  }
  const Form argument = pack(algebra, std::move(inside));
  if (!argument.is_constant()) outside.push_back(application(algebra, Op::floor, argument));
  return sum(algebra, std::move(outside));
}

Form tanh(Algebra& algebra, Form x) {
  const Form divisor = add(algebra, exp(algebra, algebra.scale(x, Scalar(2))), kOne);
  return add(algebra, kOne, algebra.scale(power(algebra, divisor, Scalar(-1)), Scalar(-2)));
}

}  // namespace

Form exp(Algebra& algebra, Form x) {
  // For a boolean b, exp(b * p) is 1 + b * (exp(p) - 1).
  std::map<MonomialId, std::vector<Form>> by_guard;
  for (const Form summand : expand(algebra, x, Depth::sums)) {
    if (!algebra.any(summand, &Atom::boolean)) {
      append_as_proper_fraction(algebra, summand, by_guard[MonomialId::one]);
      continue;
    }
    Factors guards;
    Factors others;
    for (const Factor factor : algebra.factors(summand.monomial)) {
      (algebra[factor.atom].boolean ? guards : others).push_back(factor);
    }
    const MonomialId guard = algebra.product(std::move(guards)).monomial;
    by_guard[guard].push_back(algebra.product(std::move(others), summand.coefficient));
  }
  Form result = kOne;
  for (const auto& [monomial, summands] : by_guard) {
    const Form guard{monomial, Scalar(1)};
    const Form value = exp_of_plain(algebra, summands);
    result = algebra.multiply(
        result,
        guard.is_constant() ? value : sum(algebra, {kOne, algebra.negate(guard), algebra.multiply(guard, value)}));
  }
  return result;
}

Form log(Algebra& algebra, Form x) {
  const Form product = factored(algebra, x);
  if (product.is_zero()) throw GaveUp();
  std::vector<Form> summands;
  for (const auto [id, exponent] : nonnegative_parts(algebra, product, true)) {
    const Atom& atom = algebra[id];
    const Form value = atom.kind == Kind::exponential
                           ? atom.operands[0]
                           : algebra.form(atom_of(algebra, Kind::logarithm, algebra.form(id)));
    summands.push_back(algebra.scale(value, exponent));
  }
  return sum(algebra, std::move(summands));
}

Form power(Algebra& algebra, Form x, Scalar exponent) {
  Scalars& scalars = algebra.scalars();
  if (exponent.is_small() && exponent.payload() >= 0) return algebra.raise(x, exponent.payload());
  Form product = factored(algebra, x);
  const bool inverted = scalars.sign(exponent) < 0;
  if (product.is_zero() && !inverted) return product;
  if (product.is_zero() || (scalars.is_integer(exponent) && !exponent.is_small())) throw GaveUp();
  // b / b is not 1 where a select guards the division.
  if (inverted && algebra.any(product, &Atom::boolean))
    product = algebra.form(atom_of(algebra, Kind::polynomial, product));
  if (exponent.is_small()) return algebra.raise(product, exponent.payload());
  Factors parts = nonnegative_parts(algebra, product, false);
  for (Factor& part : parts) part.exponent = scalars.multiply(part.exponent, exponent);
  return algebra.product(std::move(parts));
}

Form absolute(Algebra& algebra, Form x) {
  const Interval range = algebra.range(x);
  if (range.nonnegative() || range.nonpositive()) return range.nonnegative() ? x : algebra.negate(x);
  const Form product = factored(algebra, x);
  Factors parts;
  for (const Factor factor : algebra.factors(product.monomial)) {
    if (algebra.range(factor).nonnegative() || !algebra.scalars().is_integer(factor.exponent)) {
      parts.push_back(factor);
    } else {
      parts.push_back({atom_of(algebra, Kind::radicand, algebra.form(factor.atom, Scalar(2))),
                       algebra.scalars().multiply(factor.exponent, half(algebra))});
    }
  }
  return algebra.product(std::move(parts), algebra.scalars().magnitude(product.coefficient));
}

Form round(Algebra& algebra, Form x, term::Stamp stamp) {
  constexpr exact::Precision kPrecision = 128;
  const Form argument = canonical(algebra, x);
  if (argument.is_constant()) {
    const exact::Value value =
        exact::round(exact::Value(algebra.scalars().value(argument.coefficient)), stamp, kPrecision);
    if (value.is_rational()) return Form::constant(algebra.scalars().of(value.rational()));
  }
  const std::uint64_t tag = function_tag(Op::round) | static_cast<std::uint32_t>(stamp.bits());
  return algebra.form(algebra.intern(Kind::application, {&argument, 1}, tag, rounded(algebra.range(argument), stamp),
                                     term::is_determined(stamp) && algebra.is_whole(argument)));
}

Form apply(Algebra& algebra, Op op, Form x) {
  const auto ln2 = [&] { return log(algebra, Form::constant(2)); };
  if (op == Op::abs) return absolute(algebra, x);
  if (op == Op::exp) return exp(algebra, x);
  if (op == Op::exp2) return exp(algebra, algebra.multiply(x, ln2()));
  if (op == Op::log) return log(algebra, x);
  if (op == Op::log2) {
    const Form natural = log(algebra, x);
    return algebra.multiply(natural, algebra.raise(ln2(), -1));
  }
  if (op == Op::sqrt) return power(algebra, x, half(algebra));
  if (op == Op::tanh) return tanh(algebra, x);
  if (op == Op::floor) return floor(algebra, x);
  if (op == Op::acos && !canonical(algebra, x).is_constant()) {
    const Form right_angle = algebra.scale(application(algebra, op, Form::constant(-1)), half(algebra));
    return subtract(algebra, right_angle, apply(algebra, Op::asin, x));
  }
  return application(algebra, op, canonical(algebra, x));
}

Form general_power(Algebra& algebra, Form x, Form y) {
  if (y.is_constant()) return power(algebra, x, y.coefficient);
  if (algebra.range(x).positive()) return exp(algebra, algebra.multiply(y, log(algebra, x)));
  const std::array arguments{canonical(algebra, x), canonical(algebra, y)};
  return algebra.form(algebra.intern(Kind::application, arguments, function_tag(Op::pow)));
}

}  // namespace kerneq::prove
