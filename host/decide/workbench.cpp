#include "decide/workbench.h"

namespace kerneq::decide {

Agreements Workbench::fingerprint(std::span<const reduce::CellPair> pairs, std::uint64_t total_pairs) {
  Agreements result{std::vector(pairs.size(), Agreement::agree)};
  std::vector<term::TermId> roots;
  for (const auto [reference, candidate] : pairs) {
    if (reference != candidate) roots.insert(roots.end(), {reference, candidate});
  }
  if (roots.empty()) return result;
  const term::Cone cone(store, roots);
  const Fingerprints fingerprints(store, cone, roots, options, budget, {.total_pairs = total_pairs});
  count(fingerprints);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [reference, candidate] = pairs[i];
    if (reference != candidate) result.of_pairs[i] = fingerprints.compare(reference, candidate);
  }
  result.log2_error_bound = fingerprints.log2_error_bound();
  return result;
}

void Workbench::count(const Fingerprints& fingerprints) {
  tally.modular_multiplications += fingerprints.modular_multiplications();
  tally.used_cuda |= fingerprints.backend() == Backend::cuda;
}

}  // namespace kerneq::decide
