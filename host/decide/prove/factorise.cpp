#include "decide/prove/factorise.h"

#include <flint/fmpq_mpoly.h>
#include <flint/fmpq_mpoly_factor.h>

#include <algorithm>

namespace kerneq::prove {
namespace {

constexpr std::size_t kMaxTerms = 64;
constexpr std::size_t kMaxAtoms = 8;
constexpr std::int32_t kMaxDegree = 12;
constexpr std::uint64_t kMaxHeight = 512;

/// One polynomial over the atoms, renumbered from 0, and its factors.
class FlintPolynomial {
 public:
  FlintPolynomial(Algebra& algebra, std::vector<AtomId> atoms) : algebra_(algebra), atoms_(std::move(atoms)) {
    fmpq_mpoly_ctx_init(context_, static_cast<slong>(atoms_.size()), ORD_LEX);
    fmpq_mpoly_init(polynomial_, context_);
    fmpq_mpoly_factor_init(factors_, context_);
  }
  FlintPolynomial(const FlintPolynomial&) = delete;
  FlintPolynomial& operator=(const FlintPolynomial&) = delete;
  ~FlintPolynomial() {
    fmpq_mpoly_factor_clear(factors_, context_);
    fmpq_mpoly_clear(polynomial_, context_);
    fmpq_mpoly_ctx_clear(context_);
  }

  void add(Form summand) {
    std::vector<ulong> exponents(atoms_.size());
    for (const auto [atom, exponent] : algebra_.factors(summand.monomial)) {
      exponents[static_cast<std::size_t>(std::ranges::find(atoms_, atom) - atoms_.begin())] =
          static_cast<ulong>(exponent.payload());
    }
    const exact::Rational coefficient = algebra_.scalars().value(summand.coefficient);
    fmpq_mpoly_set_coeff_fmpq_ui(polynomial_, coefficient.get(), exponents.data(), context_);
  }

  std::optional<Factorisation> factor() {
    if (fmpq_mpoly_factor(factors_, polynomial_, context_) == 0) return std::nullopt;
    exact::Rational unit;
    fmpq_set(unit.get(), factors_->constant);
    Factorisation result{{{Form::constant(algebra_.scalars().of(unit))}, 1}};
    for (slong i = 0; i < factors_->num; ++i) {
      result.emplace_back(read(factors_->poly + i), static_cast<std::int32_t>(fmpz_get_si(factors_->exp + i)));
    }
    return result;
  }

 private:
  Polynomial read(const fmpq_mpoly_struct* factor) {
    std::vector<Form> summands;
    std::vector<ulong> exponents(atoms_.size());
    for (slong term = 0; term < fmpq_mpoly_length(factor, context_); ++term) {
      exact::Rational coefficient;
      fmpq_mpoly_get_term_coeff_fmpq(coefficient.get(), factor, term, context_);
      fmpq_mpoly_get_term_exp_ui(exponents.data(), factor, term, context_);
      Factors factors;
      for (std::size_t i = 0; i < atoms_.size(); ++i) {
        factors.push_back({atoms_[i], Scalar(static_cast<std::int32_t>(exponents[i]))});
      }
      summands.push_back(algebra_.product(std::move(factors), algebra_.scalars().of(std::move(coefficient))));
    }
    return algebra_.collect(std::move(summands));
  }

  Algebra& algebra_;
  std::vector<AtomId> atoms_;
  fmpq_mpoly_ctx_t context_;
  fmpq_mpoly_t polynomial_;
  fmpq_mpoly_factor_t factors_;
};

}  // namespace

std::optional<Factorisation> factorise(Algebra& algebra, const Polynomial& polynomial) {
  if (polynomial.size() > kMaxTerms) return std::nullopt;
  std::vector<AtomId> atoms;
  std::int64_t highest = 0;
  for (const Form summand : polynomial) {
    std::int64_t degree = 0;
    for (const auto [atom, exponent] : algebra.factors(summand.monomial)) {
      if (!exponent.is_small() || exponent.payload() < 0 || algebra[atom].guarded) return std::nullopt;
      if (std::ranges::find(atoms, atom) == atoms.end()) atoms.push_back(atom);
      degree += exponent.payload();
      if (atoms.size() > kMaxAtoms || degree > kMaxDegree) return std::nullopt;
    }
    if (algebra.scalars().value(summand.coefficient).height() > kMaxHeight) return std::nullopt;
    highest = std::max(highest, degree);
  }
  if (highest < 2) return std::nullopt;
  algebra.effort().spend(100 * polynomial.size() * atoms.size());
  FlintPolynomial renumbered(algebra, std::move(atoms));
  for (const Form summand : polynomial) renumbered.add(summand);
  return renumbered.factor();
}

}  // namespace kerneq::prove
