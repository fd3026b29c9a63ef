#include "decide/identity_test.h"

#include <algorithm>

#include "decide/workbench.h"

namespace kerneq::decide {

std::vector<Tested> Tested::once(Workbench& bench, std::span<const Goal> goals, const FingerprintRequest& request) {
  std::vector<Tested> results;
  results.reserve(goals.size());
  std::vector<term::TermId> roots;
  for (const Goal& goal : goals) {
    results.push_back(Tested(goal));
    const auto [reference, candidate] = goal.pair();
    if (reference != candidate) roots.insert(roots.end(), {reference, candidate});
  }
  if (roots.empty()) return results;
  const term::Cone cone(bench.store, roots);
  const Fingerprints fingerprints(bench.store, cone, roots, bench.options, bench.budget, request);
  bench.count(fingerprints);
  for (Tested& result : results) {
    const auto [reference, candidate] = result.goal_.pair();
    if (reference != candidate) result.agreement_ = fingerprints.compare(reference, candidate);
    result.log2_error_bound_ = fingerprints.log2_error_bound();
  }
  return results;
}

std::vector<Tested> Tested::of(Workbench& bench, std::span<const Goal> goals, std::uint64_t total_pairs) {
  // A pair may be tested twice.
  const FingerprintRequest request{.total_pairs = 2 * total_pairs};
  std::vector<Tested> results = once(bench, goals, request);

  std::vector<std::size_t> indices;
  std::vector<Goal> rewritten;
  for (std::size_t i = 0; i < goals.size(); ++i) {
    if (results[i].agrees()) continue;
    indices.push_back(i);
    rewritten.push_back(normalised(bench, goals[i]));
  }
  rewrite(bench, rewritten, {Rewrite::identities, Rewrite::branches});
  std::vector<std::size_t> changed;
  std::vector<Goal> again;
  for (std::size_t i = 0; i < indices.size(); ++i) {
    if (rewritten[i].has(goals[indices[i]].pair())) continue;
    changed.push_back(indices[i]);
    again.push_back(rewritten[i]);
  }
  std::vector<Tested> retested = once(bench, again, request);
  for (std::size_t i = 0; i < changed.size(); ++i) results[changed[i]] = std::move(retested[i]);
  return results;
}

}  // namespace kerneq::decide
