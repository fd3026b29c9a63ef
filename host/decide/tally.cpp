#include "decide/tally.h"

#include <fmt/format.h>

#include <cmath>

#include "decide/rungs.h"

namespace kerneq::decide {

void Tally::rely_on(const Agrees& proof) {
  if (proof.grounds().is_tested) rely_on_test(proof.grounds().log2_error_bound);
  difference_bound = std::max(difference_bound, proof.grounds().difference_bound);
  ++proofs;
  ++steps[proof.steps()];
}

void Tally::rely_on_test(std::optional<double> bound) {
  evidence = Evidence::identity_test;
  log2_error_bound = std::max(log2_error_bound, bound.value_or(std::numeric_limits<double>::infinity()));
}

void Tally::add(const Tally& other) {
  if (other.evidence != Evidence::proof) rely_on_test(other.log2_error_bound);
  difference_bound = std::max(difference_bound, other.difference_bound);
  proofs += other.proofs;
  for (const auto& [how, count] : other.steps) steps[how] += count;
  modular_multiplications += other.modular_multiplications;
}

void Tally::write(Notes& notes, std::array<std::string_view, 2> subject) const {
  for (const auto& [how, count] : steps)
    notes.steps.push_back(fmt::format("{} {}: {}", count, subject[count == 1 ? 0 : 1], how));
  notes.modular_multiplications += modular_multiplications;
}

Proof Tally::proof() const {
  return {evidence, std::isfinite(log2_error_bound) ? std::optional(log2_error_bound) : std::nullopt,
          difference_bound != 0 ? std::optional(difference_bound) : std::nullopt};
}

}  // namespace kerneq::decide
