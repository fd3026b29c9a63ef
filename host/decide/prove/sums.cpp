#include "decide/prove/sums.h"

#include <algorithm>
#include <array>

#include "decide/prove/expand.h"
#include "decide/prove/factorise.h"
#include "decide/prove/maximum.h"

namespace kerneq::prove {
namespace {

/// Sums and divisors up to this length are put over a common denominator.
constexpr std::size_t kShort = 8;

/// The power of an atom to take out of `terms` terms, given its exponents in those that have it.
Scalar common_exponent(Algebra& algebra, const Atom& atom, std::vector<Scalar>& exponents, std::size_t terms) {
  Scalars& scalars = algebra.scalars();
  if (atom.boolean || 2 * exponents.size() < terms) return {};
  exponents.resize(terms);
  std::ranges::sort(exponents, [&](Scalar a, Scalar b) { return scalars.less(a, b); });
  // Any power of an exponential may go. The median moves with a common factor, and leaves most terms short.
  if (atom.kind == Kind::exponential) return exponents[(terms - 1) / 2];
  if (scalars.sign(exponents.front()) > 0) return exponents.front();
  if (terms <= kShort && !atom.guarded) return exponents.front();
  return scalars.sign(exponents.back()) < 0 ? exponents.back() : Scalar();
}

/// Divides the polynomial by a monomial, and returns that.
Form take_content(Algebra& algebra, Polynomial& polynomial, bool only_exponentials) {
  std::vector<Factor> all;
  for (const Form summand : polynomial) {
    for (const Factor factor : algebra.factors(summand.monomial)) {
      const Kind kind = algebra[factor.atom].kind;
      if (only_exponentials ? kind == Kind::exponential : kind != Kind::radicand) all.push_back(factor);
    }
  }
  algebra.effort().spend(all.size());
  std::ranges::sort(all, {}, &Factor::atom);
  Factors common;
  std::vector<Scalar> exponents;
  for (std::size_t i = 0; i < all.size();) {
    const AtomId atom = all[i].atom;
    for (exponents.clear(); i < all.size() && all[i].atom == atom; ++i) exponents.push_back(all[i].exponent);
    common.push_back({atom, common_exponent(algebra, algebra[atom], exponents, polynomial.size())});
  }
  const Form content = algebra.product(std::move(common));
  if (!content.is_constant()) {
    const Form inverse = algebra.raise(content, -1);
    for (Form& summand : polynomial) summand = algebra.multiply(summand, inverse);
    polynomial = algebra.collect(std::move(polynomial));
  }
  return content;
}

Form monic(Algebra& algebra, Polynomial polynomial) {
  if (polynomial.size() <= 1) return polynomial.empty() ? Form{} : polynomial.front();
  const Scalar lead = polynomial.front().coefficient;
  const Scalar inverse = algebra.scalars().power(lead, -1);
  for (Form& summand : polynomial) summand = algebra.scale(summand, inverse);
  return algebra.scale(algebra.form(algebra.intern(Kind::polynomial, polynomial)), lead);
}

/// Like `pack`, after putting a short polynomial over its denominator.
Form pack_fraction(Algebra& algebra, Polynomial polynomial) {
  if (polynomial.size() < 2 || polynomial.size() > kShort) return pack(algebra, std::move(polynomial));
  // 1 + a / b, as in a softplus of a logarithm, grows no longer than b.
  const bool is_one_plus = polynomial.size() == 2 && std::ranges::any_of(polynomial, &Form::is_constant);
  const Form denominator = common_denominator(algebra, polynomial, is_one_plus ? SIZE_MAX : kShort);
  const bool is_linear = is_one_plus && algebra.sole_atom(denominator.monomial);
  if (denominator.is_constant() || (!is_linear && algebra.weight(denominator) > kShort * kShort)) {
    return pack(algebra, std::move(polynomial));
  }
  for (Form& summand : polynomial) summand = algebra.multiply(summand, denominator);
  return algebra.multiply(pack(algebra, expand(algebra, polynomial, Depth::maxima)), algebra.raise(denominator, -1));
}

Form resolve_sum(Algebra& algebra, const Atom& atom) {
  Polynomial polynomial = expand(algebra, atom.operands, Depth::sums);
  const Form shift = take_content(algebra, polynomial, true);
  const Form result = algebra.multiply(shift, pack_fraction(algebra, expand(algebra, polynomial, Depth::maxima)));

  // A sum of squares shows its sign only as it was written.
  Factors known;
  std::vector<Factor> unknown;
  for (const Factor factor : algebra.factors(result.monomial)) {
    algebra.range(factor).positive() ? known.push_back(factor) : unknown.push_back(factor);
  }
  if (!atom.partial && unknown.size() == 1 && unknown[0].exponent.is(1) &&
      algebra[unknown[0].atom].kind == Kind::polynomial) {
    Interval& range = algebra[unknown[0].atom].range;
    range = meet(range, atom.range * inverse(algebra.range(algebra.product(std::move(known), result.coefficient))));
  }
  return result;
}

/// The oldest sum that is proved equal to a new one.
AtomId sweep(Algebra& algebra, AtomId id) {
  const AtomId older = algebra.sums_by_residue().try_emplace(algebra[id].residue, id).first->second;
  if (older == id || (algebra[older].partial && !algebra[id].partial)) return id;
  try {
    const std::uint64_t size = std::uint64_t{algebra[id].weight} + algebra[older].weight;
    const Effort::Scope scope(algebra.effort(), std::min<std::uint64_t>(20'000 + 200 * size, 5'000'000));
    if (!vanishes(algebra, std::array{algebra.form(id), algebra.negate(algebra.form(older))})) return id;
  } catch (const GaveUp&) {
    return id;
  }
  if (!algebra[id].partial) algebra[older].range = meet(algebra[older].range, algebra[id].range);
  return older;
}

/// Such as the many ways to write a sigmoid.
bool is_short_fraction(Algebra& algebra, const Atom& atom) {
  if (atom.weight > kShort || atom.guarded) return false;
  const Polynomial summands(atom.operands.begin(), atom.operands.end());
  return algebra.factors(common_denominator(algebra, summands, kShort / 2).monomial).size() == 1;
}

}  // namespace

Form sum(Algebra& algebra, std::vector<Form> summands) {
  const Polynomial collected = algebra.collect(std::move(summands));
  if (collected.size() <= 1) return collected.empty() ? Form{} : collected.front();
  const AtomId id = algebra.intern(Kind::lazy_sum, collected);
  Atom& atom = algebra[id];
  if (is_short_fraction(algebra, atom)) return resolve(algebra, id);
  if (!atom.twin) atom.twin = sweep(algebra, id);
  return algebra.form(*atom.twin);
}

Form pack(Algebra& algebra, Polynomial polynomial) {
  if (polynomial.size() <= 1) return monic(algebra, std::move(polynomial));
  Form result = take_content(algebra, polynomial, false);
  const auto split = algebra.factorises() ? factorise(algebra, polynomial) : std::nullopt;
  if (!split) return algebra.multiply(result, monic(algebra, std::move(polynomial)));
  for (const auto& [factor, multiplicity] : *split) {
    result = algebra.multiply(result, algebra.raise(monic(algebra, factor), multiplicity));
  }
  return result;
}

Form resolve(Algebra& algebra, AtomId id) {
  Atom& atom = algebra[id];
  if (atom.resolved) return *atom.resolved;
  const Effort::Scope scope(algebra.effort());
  switch (atom.kind) {
    case Kind::lazy_sum: return atom.resolved.emplace(resolve_sum(algebra, atom));
    case Kind::lazy_max: return atom.resolved.emplace(resolve_maximum(algebra, id));
    default: return atom.resolved.emplace(monic(algebra, expand(algebra, atom.operands, Depth::maxima)));
  }
}

Form factored(Algebra& algebra, Form x) {
  Factors plain;
  Form resolved = Form::constant(x.coefficient);
  for (const Factor factor : algebra.factors(x.monomial)) {
    const Kind kind = algebra[factor.atom].kind;
    if (kind != Kind::lazy_sum && kind != Kind::lazy_max) {
      plain.push_back(factor);
      continue;
    }
    if (!factor.exponent.is_small()) throw GaveUp();
    resolved = algebra.multiply(resolved, algebra.raise(resolve(algebra, factor.atom), factor.exponent.payload()));
  }
  return algebra.multiply(resolved, algebra.product(std::move(plain)));
}

Form canonical(Algebra& algebra, Form x) {
  const Form product = factored(algebra, x);
  const auto is_sum = [&](Factor factor) { return algebra[factor.atom].kind == Kind::polynomial; };
  const auto factors = algebra.factors(product.monomial);
  const auto sums = std::ranges::count_if(factors, is_sum);
  const bool simple = sums == 0 || (sums == 1 && std::ranges::find_if(factors, is_sum)->exponent.is(1));
  if (simple && !algebra.any(product, &Atom::pending)) return product;
  return pack_fraction(algebra, expand(algebra, product, Depth::maxima));
}

}  // namespace kerneq::prove
