#include "decide/print/polynomial.h"
// These need the headers that `polynomial.h` brings in.
#include <flint/fmpq_mpoly.h>
#include <flint/fmpq_mpoly_factor.h>

#include <algorithm>
#include <set>

namespace kerneq::print {
namespace {

/// FLINT's handles for factoring one polynomial in the given atoms.
class Ring {
 public:
  explicit Ring(std::vector<Atom> atoms) : atoms_(std::move(atoms)) {
    fmpq_mpoly_ctx_init(&context_, static_cast<long>(atoms_.size()), ORD_LEX);
    fmpq_mpoly_init(&polynomial_, &context_);
    fmpq_mpoly_factor_init(&factors_, &context_);
  }
  Ring(const Ring&) = delete;
  Ring& operator=(const Ring&) = delete;
  ~Ring() {
    fmpq_mpoly_factor_clear(&factors_, &context_);
    fmpq_mpoly_clear(&polynomial_, &context_);
    fmpq_mpoly_ctx_clear(&context_);
  }

  std::optional<Factors> factor(const Polynomial& polynomial) {
    for (const auto& [monomial, coefficient] : polynomial) {
      std::vector<unsigned long> exponents(atoms_.size());
      for (const Atom& atom : monomial) ++exponents[std::ranges::lower_bound(atoms_, atom) - atoms_.begin()];
      fmpq_mpoly_set_coeff_fmpq_ui(&polynomial_, coefficient.get(), exponents.data(), &context_);
    }
    if (fmpq_mpoly_factor(&factors_, &polynomial_, &context_) == 0 ||
        fmpq_mpoly_factor_make_monic(&factors_, &context_) == 0) {
      return std::nullopt;
    }
    Factors factors;
    fmpq_set(factors.constant.get(), factors_.constant);
    for (long i = 0; i < factors_.num; ++i) {
      factors.powers.emplace_back(read(factors_.poly + i), fmpz_get_si(factors_.exp + i));
    }
    return factors;
  }

 private:
  Polynomial read(const fmpq_mpoly_struct* source) {
    Polynomial polynomial;
    std::vector<unsigned long> exponents(atoms_.size());
    for (long i = 0; i < fmpq_mpoly_length(source, &context_); ++i) {
      fmpq_mpoly_get_term_exp_ui(exponents.data(), source, i, &context_);
      Monomial monomial;
      for (std::size_t atom = 0; atom < atoms_.size(); ++atom) {
        monomial.insert(monomial.end(), exponents[atom], atoms_[atom]);
      }
      fmpq_mpoly_get_term_coeff_fmpq(polynomial[monomial].get(), source, i, &context_);
    }
    return polynomial;
  }

  std::vector<Atom> atoms_;
  fmpq_mpoly_ctx_struct context_{};
  fmpq_mpoly_struct polynomial_{};
  fmpq_mpoly_factor_struct factors_{};
};

}  // namespace

std::optional<Factors> factor(const Polynomial& polynomial) {
  constexpr std::size_t kMostTerms = 64;
  constexpr std::size_t kMostAtoms = 48;
  if (polynomial.size() > kMostTerms) return std::nullopt;
  std::set<Atom> atoms;
  for (const auto& [monomial, coefficient] : polynomial) atoms.insert(monomial.begin(), monomial.end());
  if (atoms.empty() || atoms.size() > kMostAtoms) return std::nullopt;
  return Ring({atoms.begin(), atoms.end()}).factor(polynomial);
}

}  // namespace kerneq::print
