#include "decide/exact/reconstruct.h"

namespace kerneq::exact {

std::optional<Rational> reconstruct(std::span<const Residue> residues) {
  if (residues.empty()) return std::nullopt;
  // Only the numerators are used: they are integers with an owner.
  Rational combined(residues.front().value);
  Rational product(residues.front().prime);
  fmpz* value = fmpq_numref(combined.get());
  fmpz* modulus = fmpq_numref(product.get());
  for (const Residue& residue : residues.subspan(1)) {
    fmpz_CRT_ui(value, value, modulus, residue.value, residue.prime, 0);
    fmpz_mul_ui(modulus, modulus, residue.prime);
  }
  Rational result;
  if (fmpq_reconstruct_fmpz(result.get(), value, modulus) == 0) return std::nullopt;
  return result;
}

}  // namespace kerneq::exact
