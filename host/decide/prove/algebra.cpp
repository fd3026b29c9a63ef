#include "decide/prove/algebra.h"

#include <algorithm>
#include <memory>

namespace kerneq::prove {
namespace {

constexpr std::uint64_t kMaxWeight = 1U << 30U;

/// A residue that looks random, and is the same on every run.
std::uint64_t scramble(std::uint64_t x) {
  for (int round = 0; round < 3; ++round) {
    x = (x + 0x2545'f491'4f6c'dd1d) * 0xd134'2543'de82'ef95;
    x ^= x >> 31U;
  }
  return x % residue::kPrime;
}

bool by_atom(Factor a, Factor b) { return a.atom < b.atom; }

}  // namespace

Algebra::Algebra(const Budget& budget, bool factorise) : effort_(budget), factorise_(factorise), monomials_(1) {
  monomial_ids_.emplace(absl::Span<const Factor>(), MonomialId::one);
}

template <class T>
absl::Span<const T> Algebra::keep(absl::Span<const T> items) {
  if (items.empty()) return {};
  T* const copy = static_cast<T*>(arena_.allocate(items.size() * sizeof(T), alignof(T)));
  std::uninitialized_copy(items.begin(), items.end(), copy);
  return {copy, items.size()};
}

AtomId Algebra::intern(Kind kind, std::span<const Form> operands, std::uint64_t tag, Interval range, bool whole) {
  effort_.spend(2 + operands.size());
  const absl::Span<const Form> given(operands.data(), operands.size());
  if (const auto found = atom_ids_.find(std::tuple(kind, tag, given)); found != atom_ids_.end()) return found->second;
  const auto id = AtomId(atoms_.size());
  const absl::Span<const Form> kept = keep(given);
  Atom atom{.kind = kind, .whole = whole, .tag = tag, .operands = kept, .range = range};
  atom.residue = scramble(atoms_.size());
  describe(atom);
  atoms_.push_back(atom);
  atom_ids_.emplace(std::tuple(kind, tag, kept), id);
  return id;
}

bool Algebra::is_partial(Form x) {
  return std::ranges::any_of(factors(x.monomial), [&](Factor factor) {
    const Atom& atom = (*this)[factor.atom];
    return atom.partial || (scalars_.sign(factor.exponent) < 0 && !atom.range.nonzero()) ||
           (!scalars_.is_integer(factor.exponent) && !atom.range.nonnegative());
  });
}

void Algebra::describe(Atom& atom) {
  atom.partial = std::ranges::any_of(atom.operands, [&](Form x) { return is_partial(x); }) ||
                 (atom.kind == Kind::logarithm && !range(atom.operands[0]).positive());
  const auto all_whole = [&] { return std::ranges::all_of(atom.operands, [&](Form x) { return is_whole(x); }); };
  switch (atom.kind) {
    case Kind::lazy_sum:
    case Kind::polynomial: {
      std::uint64_t total = 0;
      atom.residue = 0;
      for (const Form summand : atom.operands) {
        total += weight(summand);
        atom.residue = residue::add(atom.residue, residue(summand));
        atom.guarded |= any(summand, &Atom::guarded);
      }
      atom.weight = static_cast<std::uint32_t>(std::min(total, kMaxWeight));
      atom.range = meet(atom.range, range(atom.operands));
      atom.whole = all_whole();
      break;
    }
    case Kind::lazy_max:
    case Kind::maximum:
      atom.range = range(atom.operands.front());
      for (const Form member : atom.operands.subspan(1)) atom.range = greater(atom.range, range(member));
      atom.whole = all_whole();
      atom.pending = atom.kind == Kind::lazy_max;
      break;
    case Kind::exponential:
      atom.range = exponential(range(atom.operands[0]));
      atom.pending = any(atom.operands[0], &Atom::pending);
      break;
    case Kind::logarithm: atom.range = logarithm(range(atom.operands[0])); break;
    case Kind::radicand: atom.range = range(atom.operands[0]); break;
    case Kind::positive:
    case Kind::conjunction:
      atom.range = {0, 1};
      atom.whole = atom.boolean = atom.guarded = true;
      break;
    case Kind::opaque:
    case Kind::application: break;
  }
}

std::optional<AtomId> Algebra::sole_atom(MonomialId monomial) const {
  const auto parts = factors(monomial);
  return parts.size() == 1 && parts[0].exponent.is(1) ? std::optional(parts[0].atom) : std::nullopt;
}

Form Algebra::product(Factors factors, Scalar coefficient) {
  std::sort(factors.begin(), factors.end(), by_atom);
  return normalised(std::move(factors), coefficient);
}

/// The factors are sorted. Booleans are their own powers, and whole powers of a radicand leave the root.
Form Algebra::normalised(Factors factors, Scalar coefficient) {
  if (coefficient.is(0)) return {};
  effort_.spend(1 + factors.size() / 4);
  absl::InlinedVector<Form, 2> freed;
  std::size_t size = 0;
  for (std::size_t i = 0; i < factors.size();) {
    Factor factor = factors[i];
    while (++i < factors.size() && factors[i].atom == factor.atom) {
      factor.exponent = scalars_.add(factor.exponent, factors[i].exponent);
    }
    if (!factor.exponent.is(1) && !factor.exponent.is(0)) {
      if ((*this)[factor.atom].boolean) {
        if (scalars_.sign(factor.exponent) < 0) throw GaveUp();
        factor.exponent = Scalar(1);
      }
    }
    if (const Atom& atom = (*this)[factor.atom]; atom.kind == Kind::radicand) {
      const Scalar whole = scalars_.floor(factor.exponent);
      if (!whole.is_small()) throw GaveUp();
      if (!whole.is(0)) freed.push_back(raise(atom.operands[0], whole.payload()));
      factor.exponent = scalars_.subtract(factor.exponent, whole);
    }
    if (!factor.exponent.is(0)) factors[size++] = factor;
  }
  const absl::Span<const Factor> given(factors.data(), size);
  auto found = monomial_ids_.find(given);
  if (found == monomial_ids_.end()) {
    found = monomial_ids_.emplace(keep(given), MonomialId(monomials_.size())).first;
    monomials_.emplace_back(found->first);
  }
  Form result{found->second, coefficient};
  for (const Form part : freed) result = multiply(result, part);
  return result;
}

Form Algebra::multiply(Form x, Form y) {
  if (x.is_constant()) return scale(y, x.coefficient);
  if (y.is_constant()) return scale(x, y.coefficient);
  const auto left = factors(x.monomial);
  const auto right = factors(y.monomial);
  Factors merged(left.size() + right.size());
  std::merge(left.begin(), left.end(), right.begin(), right.end(), merged.begin(), by_atom);
  return normalised(std::move(merged), scalars_.multiply(x.coefficient, y.coefficient));
}

Form Algebra::scale(Form x, Scalar by) {
  return by.is(0) ? Form{} : Form{x.monomial, scalars_.multiply(x.coefficient, by)};
}

Form Algebra::raise(Form x, std::int32_t exponent) {
  if (exponent == 1) return x;
  Factors raised;
  for (const Factor factor : factors(x.monomial)) {
    raised.push_back({factor.atom, scalars_.multiply(factor.exponent, Scalar(exponent))});
  }
  return normalised(std::move(raised), scalars_.power(x.coefficient, exponent));
}

Polynomial Algebra::collect(std::vector<Form> summands) {
  effort_.spend(summands.size());
  std::sort(summands.begin(), summands.end());
  std::size_t size = 0;
  for (std::size_t i = 0; i < summands.size();) {
    Form total = summands[i];
    while (++i < summands.size() && summands[i].monomial == total.monomial) {
      total.coefficient = scalars_.add(total.coefficient, summands[i].coefficient);
    }
    if (!total.is_zero()) summands[size++] = total;
  }
  summands.resize(size);
  return summands;
}

Interval Algebra::range(Factor factor) {
  const Atom& atom = (*this)[factor.atom];
  if (factor.exponent.is_small()) return power(atom.range, factor.exponent.payload());
  const Interval exponent = scalars_.range(factor.exponent);
  if (scalars_.is_integer(factor.exponent) && !atom.range.positive()) return {};
  return fractional_power(atom.range, exponent);
}

Interval Algebra::range(Form x) {
  const auto parts = factors(x.monomial);
  const bool plain = x.coefficient.is(1) && !parts.empty();
  Interval result = plain ? range(parts.front()) : scalars_.range(x.coefficient);
  for (const Factor factor : parts.subspan(plain ? 1 : 0)) result = result * range(factor);
  return result;
}

Interval Algebra::range(std::span<const Form> summands) {
  Interval total{0, 0};
  for (const Form summand : summands) total = total + range(summand);
  return total;
}

bool Algebra::is_whole(Form x) {
  return scalars_.is_integer(x.coefficient) && std::ranges::all_of(factors(x.monomial), [&](Factor factor) {
           return (*this)[factor.atom].whole && factor.exponent.is_small() && factor.exponent.payload() > 0;
         });
}

std::uint32_t Algebra::weight(Form x) {
  std::uint64_t total = 1;
  for (const Factor factor : factors(x.monomial)) {
    if (factor.exponent.is_small() && factor.exponent.payload() > 0) {
      total = std::min(total * (*this)[factor.atom].weight, kMaxWeight);
    }
  }
  return static_cast<std::uint32_t>(total);
}

bool Algebra::any(Form x, bool Atom::*property) {
  return std::ranges::any_of(factors(x.monomial), [&](Factor factor) { return (*this)[factor.atom].*property; });
}

/// Only low powers are computed, and the others are hashed: a residue is a hint, and a missed one costs only time.
std::uint64_t Algebra::residue(Form x) {
  constexpr std::int32_t kMaxPower = 16;
  std::uint64_t result = scalars_.residue(x.coefficient);
  for (const auto [atom, exponent] : factors(x.monomial)) {
    const std::uint64_t base = (*this)[atom].residue;
    if (exponent.is_small() && exponent.payload() > 0 && exponent.payload() <= kMaxPower) {
      for (std::int32_t i = 0; i < exponent.payload(); ++i) result = residue::multiply(result, base);
    } else {
      result = residue::multiply(result, scramble(scramble(base) + exponent.bits()));
    }
  }
  return result;
}

}  // namespace kerneq::prove
