#include "decide/twins.h"

#include <vector>

#include "decide/prove/branches.h"
#include "decide/prove/identities.h"
#include "decide/prove/substitution.h"

namespace kerneq::decide {
namespace {

constexpr std::uint64_t kStepsForTwins = 1'000'000;
/// Once the prover has taken so many steps in a batch, an identity test has to do.
constexpr std::uint64_t kStepsForAllTwins = 20'000'000;
/// For the identity test's error bound; no check gets near it.
constexpr std::uint64_t kMostTwinsInACheck = std::uint64_t{1} << 32U;

}  // namespace

bool confirm_twins(Workbench& bench, reduce::CellPair pair, std::optional<double> log2_error_bound) {
  if (pair.reference == pair.candidate) return true;
  const bool wants_proof =
      bench.options.strict || (bench.tally.evidence == Evidence::proof && bench.prover.spent() < kStepsForAllTwins);
  if (wants_proof && bench.prover.equal(pair.reference, pair.candidate, kStepsForTwins)) return true;
  if (bench.options.strict) return false;
  bench.tally.rely_on_test(log2_error_bound);
  return true;
}

Twins::Twins(Workbench& bench, std::span<const term::TermId> terms) : bench_(bench) {
  if (terms.size() < 2) return;
  prove::Substitution plain(bench.store, bench.budget, nullptr, [&](term::TermId term) {
    return prove::without_branch(bench.store, bench.prover, prove::as_algebra(bench.store, term, bench.budget), 0);
  });
  std::vector<term::TermId> roots;
  roots.reserve(terms.size());
  for (const term::TermId term : terms) roots.push_back(plain.apply(term));
  const term::Cone cone(bench.store, roots);
  const Fingerprints tested(bench.store, cone, roots, bench.options, bench.budget, {.total_pairs = kMostTwinsInACheck});
  bench.count(tested);
  log2_error_bound_ = tested.log2_error_bound();
  absl::flat_hash_map<Digest, std::size_t> firsts;
  for (std::size_t i = 0; i < terms.size(); ++i) {
    const std::optional<Digest>& digest = tested.digest(roots[i]);
    const std::size_t first = digest ? firsts.try_emplace(*digest, i).first->second : i;
    if (terms[first] != terms[i]) matches_.emplace(terms[i], Match{terms[first], {roots[first], roots[i]}});
  }
}

term::TermId Twins::first(term::TermId term) {
  const auto found = matches_.find(term);
  if (found == matches_.end()) return term;
  Match& match = found->second;
  if (!match.confirmed && !confirm_twins(bench_, match.tested, log2_error_bound_)) match.first = term;
  match.confirmed = true;
  return match.first;
}

}  // namespace kerneq::decide
