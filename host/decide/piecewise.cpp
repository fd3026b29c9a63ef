#include "decide/piecewise.h"

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>

#include <array>

#include "decide/prove/substitution.h"
#include "term/walk.h"

namespace kerneq::decide {
namespace {

using term::Cone;
using term::TermId;

/// Z3 gains more from seeing inside a smaller term than it loses.
constexpr std::uint32_t kSmallestCut = 8;
constexpr std::uint64_t kStepsForMerges = 4'000'000;
constexpr unsigned kMaxFailures = 64;

/// The candidate, with each largest part that is proved equal to a part of the reference replaced by that.
TermId merged(Workbench& bench, reduce::CellPair pair, const Cone& reference) {
  const std::array roots{pair.reference, pair.candidate};
  const Cone both(bench.store, roots);
  const Fingerprints fingerprints(bench.store, both, roots, bench.options, bench.budget, {.inner_nodes = true});
  bench.count(fingerprints);
  absl::flat_hash_map<Digest, TermId> parts;
  for (Cone::Position i = 0; i < reference.size(); ++i) {
    if (const auto& digest = fingerprints.digest(reference.term(i))) parts.emplace(*digest, reference.term(i));
  }
  const std::uint64_t limit = bench.prover.spent() + kStepsForMerges;
  unsigned failures = 0;
  const auto partner = [&](TermId term) -> std::optional<TermId> {
    if (reference.contains(term)) return term;
    const auto& digest = fingerprints.digest(term);
    const auto found = digest ? parts.find(*digest) : parts.end();
    if (found == parts.end() || bench.prover.spent() >= limit || failures == kMaxFailures) return std::nullopt;
    if (bench.prover.equal(term, found->second, kStepsForMerges / 4)) return found->second;
    ++failures;
    return std::nullopt;
  };
  return prove::Substitution(bench.store, bench.budget, partner).apply(pair.candidate);
}

/// The largest numbers and words of the candidate that the reference has too, unless they are small.
std::vector<TermId> shared_parts(const term::Store& store, TermId candidate, const Cone& reference) {
  std::vector<std::uint32_t> sizes(reference.size(), 1);
  for (Cone::Position i = 0; i < reference.size(); ++i) {
    for (const Cone::Position operand : reference.operands(i))
      sizes[i] = std::min(sizes[i] + sizes[operand], kSmallestCut);
  }
  std::vector<TermId> cuts;
  absl::flat_hash_set<TermId> seen;
  const auto is_done = [&](TermId term) {
    if (seen.contains(term)) return true;
    const bool number = term.sort() != term::Sort::truth && !term.has(TermId::kNonFinite);
    if (!number || !reference.contains(term) || sizes[reference.position(term)] < kSmallestCut) return false;
    seen.insert(term);
    cuts.push_back(term);
    return true;
  };
  term::walk(store, candidate, is_done, [&](TermId term) { seen.insert(term); });
  return cuts;
}

}  // namespace

smt::Outcome can_differ(Workbench& bench, reduce::CellPair pair, smt::Limits limits) {
  const Cone reference(bench.store, {&pair.reference, 1});
  if (reference.size() >= kSmallestCut) {
    pair.candidate = merged(bench, pair, reference);
    if (pair.candidate == pair.reference) return smt::Impossible{};
    if (const std::vector<TermId> cuts = shared_parts(bench.store, pair.candidate, reference); !cuts.empty()) {
      smt::Outcome outcome = bench.solver.can_differ(bench.store, pair, cuts, limits);
      if (std::holds_alternative<smt::Impossible>(outcome)) return outcome;
      // What was too hard with cuts is seldom easy without them.
      if (std::holds_alternative<smt::GaveUp>(outcome)) limits.steps /= 8;
    }
  }
  return bench.solver.can_differ(bench.store, pair, {}, limits);
}

}  // namespace kerneq::decide
