#include "decide/fingerprint/fingerprint.h"

#include <xxhash.h>

#include <algorithm>

#include "decide/fingerprint/error_bound.h"
#include "decide/fingerprint/meaning.h"
#include "eval/evaluate.h"
#include "eval/primes.h"

namespace kerneq::decide {
namespace {

using term::Cone;
using term::TermId;

/// Duplicates inside one extremum can hide those of an extremum around it, so each round sees one nesting deeper.
constexpr int kMaxRounds = 6;

/// The outputs of one evaluation, without the lanes in which some divisor happened to be zero.
class Readings {
 public:
  Readings(std::vector<std::uint32_t> outputs, const LanePlan& plan, const Cone& cone, std::span<const Probe> divisors)
      : outputs_(std::move(outputs)), lanes_(plan.lanes), is_undefined_(cone.size()) {
    std::vector<bool> is_dropped(lanes_);
    for (const Probe& divisor : divisors) {
      const std::span<const std::uint32_t> residues = row(divisor.output);
      const auto zeros = std::ranges::count(residues, 0U);
      // A divisor that is zero everywhere must not take the lanes from terms that do not depend on it.
      if (zeros > plan.spare()) {
        is_undefined_[divisor.subject] = true;
      } else if (zeros > 0) {
        for (std::uint32_t lane = 0; lane < lanes_; ++lane) is_dropped[lane] = is_dropped[lane] || residues[lane] == 0;
      }
    }
    if (std::ranges::count(is_dropped, true) > plan.spare()) is_undefined_.assign(cone.size(), true);
    spread_undefined(cone);
    for (std::uint32_t lane = 0; lane < lanes_; ++lane) {
      for (std::size_t i = lane; is_dropped[lane] && i < outputs_.size(); i += lanes_) outputs_[i] = 0;
    }
  }

  /// Of an output that was computed from the term at `position`.
  [[nodiscard]] std::optional<Digest> digest(Cone::Position position, std::uint32_t output, std::uint64_t salt) const {
    if (is_undefined_[position]) return std::nullopt;
    const XXH128_hash_t hash = XXH3_128bits_withSeed(row(output).data(), row(output).size_bytes(), salt);
    return Digest{hash.low64, hash.high64};
  }

 private:
  [[nodiscard]] std::span<const std::uint32_t> row(std::uint32_t output) const {
    return std::span(outputs_).subspan(std::size_t{output} * lanes_, lanes_);
  }

  void spread_undefined(const Cone& cone) {
    const auto first = std::find(is_undefined_.begin(), is_undefined_.end(), true) - is_undefined_.begin();
    for (auto position = static_cast<Cone::Position>(first); position < cone.size(); ++position) {
      if (std::ranges::any_of(cone.operands(position), [&](Cone::Position i) -> bool { return is_undefined_[i]; })) {
        is_undefined_[position] = true;
      }
    }
  }

  std::vector<std::uint32_t> outputs_;
  std::uint32_t lanes_;
  std::vector<bool> is_undefined_;
};

/// Returns whether it found any.
bool add_duplicates(std::vector<Probe> elements, const Readings& readings, Duplicates& duplicates) {
  const std::size_t before = duplicates.size();
  std::ranges::sort(elements, {}, &Probe::subject);
  absl::flat_hash_map<Digest, Element> lowest(elements.size());
  for (const auto [element, output] : elements) {
    const std::optional<Digest> digest = readings.digest(position_of(element), output, 0);
    if (!digest) continue;
    const auto [known, is_new] = lowest.try_emplace(*digest, element);
    if (!is_new) duplicates.emplace(element, known->second);
  }
  return duplicates.size() != before;
}

std::uint64_t salt_of(const term::Store& store, TermId term) {
  return static_cast<std::uint64_t>(term.sort()) << 8U | (term.sort() == term::Sort::word ? store.width(term) : 0);
}

}  // namespace

// A set must count equal values once, and only an evaluation can tell which are equal. So if two elements of one set
// turn out to agree, they are merged and the cone is evaluated again. Stopping early loses agreements, never soundness.
Fingerprints::Fingerprints(const term::Store& store, const Cone& cone, std::span<const TermId> roots,
                           const Options& options, const Budget& budget, const FingerprintRequest& request)
    : cone_(&cone), digests_(cone.size()) {
  Duplicates duplicates;
  Extrema extrema(store, cone, duplicates, budget);
  for (int round = 1; round <= kMaxRounds; ++round) {
    Compiled compiled = compile(store, cone, roots, request.inner_nodes, extrema, budget);
    const Tried program{&compiled.program.draft(), compiled.roots};
    const LanePlan plan = plan_lanes({&program, 1}, request.total_pairs, round > 1, budget);
    eval::Evaluation evaluation =
        eval::evaluate(std::move(compiled.program), eval::draw_lanes(options.seed, plan.lanes), {}, options, budget);
    modular_multiplications_ += evaluation.multiplications;
    log2_error_bound_ = plan.log2_error_bound;

    const Readings readings(std::move(evaluation.outputs), plan, cone, compiled.divisors);
    for (const auto [position, output] : compiled.terms) {
      digests_[position] = readings.digest(position, output, salt_of(store, cone.term(position)));
    }
    if (!add_duplicates(std::move(compiled.elements), readings, duplicates)) break;
    const std::uint64_t size_before = extrema.total_size();
    extrema = Extrema(store, cone, duplicates, budget);
    if (extrema.total_size() == size_before) break;
  }
}

Agreement Fingerprints::compare(TermId a, TermId b) const {
  if (!digest(a) || !digest(b)) return Agreement::too_few_lanes;
  return digest(a) == digest(b) ? Agreement::agree : Agreement::differ;
}

}  // namespace kerneq::decide
