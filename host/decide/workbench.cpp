#include "decide/workbench.h"

#include "decide/prove/branches.h"
#include "decide/prove/identities.h"
#include "decide/prove/substitution.h"

namespace kerneq::decide {

namespace {

Agreements test(Workbench& bench, std::span<const reduce::CellPair> pairs, std::uint64_t total_pairs,
                std::uint64_t cones) {
  Agreements result{std::vector(pairs.size(), Agreement::agree), std::nullopt, {pairs.begin(), pairs.end()}};
  std::vector<term::TermId> roots;
  for (const auto [reference, candidate] : pairs) {
    if (reference != candidate) roots.insert(roots.end(), {reference, candidate});
  }
  if (roots.empty()) return result;
  const term::Cone cone(bench.store, roots);
  const Fingerprints fingerprints(bench.store, cone, roots, bench.options, bench.budget,
                                  {.total_pairs = total_pairs, .cones = cones});
  bench.count(fingerprints);
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    const auto [reference, candidate] = pairs[i];
    if (reference != candidate) result.of_pairs[i] = fingerprints.compare(reference, candidate);
  }
  result.log2_error_bound = fingerprints.log2_error_bound();
  return result;
}

}  // namespace

Agreements Workbench::fingerprint(std::span<const reduce::CellPair> pairs, std::uint64_t total_pairs) {
  const std::uint64_t cones = std::max<std::uint64_t>(1, total_pairs / std::max<std::size_t>(1, pairs.size()));
  // A pair may be tested twice.
  Agreements result = test(*this, pairs, 2 * total_pairs, cones);
  constexpr std::uint64_t kStepsForABranch = 100'000;
  constexpr std::uint64_t kStepsForAllBranches = 5'000'000;
  const std::uint64_t limit = prover.spent() + kStepsForAllBranches;
  prove::Substitution rewrite(store, budget, nullptr, [&](term::TermId term) {
    const std::uint64_t steps = prover.spent() < limit ? kStepsForABranch : 0;
    return prove::without_branch(store, prover, prove::as_algebra(store, term, budget), steps);
  });
  std::vector<std::size_t> indices;
  std::vector<reduce::CellPair> rewritten;
  for (std::size_t i = 0; i < pairs.size(); ++i) {
    if (result.of_pairs[i] == Agreement::agree) continue;
    const reduce::CellPair normal = normalised(pairs[i]);
    const reduce::CellPair pair{rewrite.apply(normal.reference), rewrite.apply(normal.candidate)};
    if (pair.reference == pairs[i].reference && pair.candidate == pairs[i].candidate) continue;
    indices.push_back(i);
    rewritten.push_back(pair);
  }
  if (rewritten.empty()) return result;
  const Agreements again = test(*this, rewritten, 2 * total_pairs, cones);
  for (std::size_t i = 0; i < indices.size(); ++i) {
    result.of_pairs[indices[i]] = again.of_pairs[i];
    result.tested[indices[i]] = rewritten[i];
  }
  const bool bounded = result.log2_error_bound && again.log2_error_bound;
  result.log2_error_bound = bounded ? std::max(result.log2_error_bound, again.log2_error_bound) : std::nullopt;
  return result;
}

reduce::CellPair Workbench::normalised(reduce::CellPair pair) {
  const auto of = [&](term::TermId side) {
    return clamps.in_one_form(guards.outermost(one_hot.folded(argmax.in_order(side))));
  };
  return {of(pair.reference), of(pair.candidate)};
}

Tally Workbench::total() const {
  Tally all = tally;
  all.add({.modular_multiplications = screening.modular_multiplications, .used_cuda = screening.used_cuda});
  return all;
}

void Workbench::count(const Fingerprints& fingerprints) {
  tally.modular_multiplications += fingerprints.modular_multiplications();
  tally.used_cuda |= fingerprints.backend() == Backend::cuda;
}

}  // namespace kerneq::decide
