#include "decide/tally.h"

#include <cmath>

namespace kerneq::decide {

void Tally::rely_on_test(std::optional<double> bound) {
  evidence = Evidence::identity_test;
  log2_error_bound = std::max(log2_error_bound, bound.value_or(std::numeric_limits<double>::infinity()));
}

void Tally::assume(const std::string& assumption) {
  constexpr std::size_t kMaxListed = 4;
  if (std::ranges::find(assumptions, assumption) != assumptions.end()) return;
  if (assumptions.size() < kMaxListed) return assumptions.push_back(assumption);
  more_assumptions = true;
}

void Tally::add(const Tally& other) {
  if (other.evidence != Evidence::proof) rely_on_test(other.log2_error_bound);
  for (const std::string& assumption : other.assumptions) assume(assumption);
  more_assumptions |= other.more_assumptions;
  modular_multiplications += other.modular_multiplications;
  used_cuda |= other.used_cuda;
}

void Tally::write(Notes& notes) const {
  notes.assumptions.insert(notes.assumptions.end(), assumptions.begin(), assumptions.end());
  if (more_assumptions)
    notes.assumptions.emplace_back("further divisions, roots or logarithms are defined where they matter");
  notes.modular_multiplications += modular_multiplications;
  if (used_cuda) notes.backend = "cuda";
}

Proof Tally::proof() const {
  return {evidence, std::isfinite(log2_error_bound) ? std::optional(log2_error_bound) : std::nullopt};
}

}  // namespace kerneq::decide
