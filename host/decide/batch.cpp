#include "decide/batch.h"

#include <array>
#include <map>
#include <random>

#include "decide/definedness.h"
#include "decide/exact/domain.h"
#include "decide/ladder.h"
#include "decide/literals/demand.h"
#include "decide/masks/masks.h"
#include "decide/print/print.h"
#include "decide/prove/finiteness.h"

namespace kerneq::decide {
namespace {

using reduce::CellPair;
using term::TermId;

/// After a refutation, the terms that a whole check evaluates to confirm other classes as well.
constexpr std::uint64_t kConfirmingTerms = 400'000;
/// The terms that it searches for a witness once a class is open.
constexpr std::uint64_t kSearchedTerms = 20'000'000;

/// Small values for every variable of the cone, which tell most wrong cells from right ones.
Inputs dense_inputs(const term::Store& store, const term::Cone& cone, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  Inputs inputs;
  for (term::Cone::Position i = 0; i < cone.size(); ++i) {
    if (!cone.term(i).is_variable()) continue;
    const Tensor& tensor = store.tensor(cone.term(i));
    const Number value = (static_cast<Number>(random() % 257) - 128) / (is_float(tensor.type) ? 64 : 1);
    inputs.tensors[tensor.name].elements[cone.term(i).offset()] = exact::Domain(tensor).nearest(value);
  }
  return inputs;
}

class BatchDecider {
 public:
  BatchDecider(reduce::Batch& batch, const SoFar& so_far, const Options& options, const Budget& budget)
      : pairs_(batch.pairs),
        so_far_(so_far),
        bench_(*batch.store, options, budget),
        ladder_(bench_, so_far.evidence == Evidence::proof ? share(kOptionalSteps) : 0, so_far.open),
        definedness_(bench_) {
    literals::AsRead as_read(bench_.store, so_far.readings, budget);
    for (const CellPair pair : pairs_) read_.push_back(as_read(pair));
    // Reading a mask as an infinity may add tests, so this comes second.
    prove::Finiteness finiteness(bench_.store, bench_.ranges, budget);
    for (std::vector<CellPair>* pairs : {&batch.pairs, &read_}) {
      for (CellPair& pair : *pairs) pair = {finiteness.settled(pair.reference), finiteness.settled(pair.candidate)};
    }
  }

  BatchResult run() {
    Agreements agreements = bench_.fingerprint(read_, so_far_.classes);
    retest_unmasked(agreements, masks::Method::maxima);
    retest_unmasked(agreements, masks::Method::monomials);
    for (const Agreement agreement : agreements.of_pairs) {
      result_.standings.push_back(agreement == Agreement::agree    ? Standing::agrees
                                  : agreement == Agreement::differ ? Standing::suspected
                                                                   : Standing::unsettled);
    }
    settle_disagreeing();
    if (!ended()) check_definedness();
    for (std::size_t i = 0; i < pairs_.size() && !ended() && !is_open(); ++i) {
      if (agreements.of_pairs[i] == Agreement::agree &&
          !ladder_.confirm(agreements.tested[i], agreements.log2_error_bound)) {
        leave_open(i, "the two sides pass an identity test, but no proof was found and --strict asks for one");
      }
    }
    if (ended() && !result_.readings) confirm_others();
    result_.tally = bench_.total();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::uint64_t share(std::uint64_t total) const {
    return total * pairs_.size() / so_far_.classes + total / 256;
  }
  [[nodiscard]] bool ended() const { return so_far_.refuted || result_.refuted || result_.readings; }
  [[nodiscard]] bool is_open() const { return so_far_.open || result_.open; }

  [[nodiscard]] std::uint64_t terms_in(CellPair pair) const {
    return term::Cone(bench_.store, std::array{pair.reference, pair.candidate}).size();
  }

  /// A pair that agrees once its masks are worked out goes on in that form.
  void retest_unmasked(Agreements& agreements, masks::Method method) {
    std::vector<std::size_t> indices;
    std::vector<CellPair> pairs;
    for (std::size_t i = 0; i < read_.size(); ++i) {
      if (agreements.of_pairs[i] == Agreement::agree || !masks::may_be_masked(bench_.store, read_[i])) continue;
      indices.push_back(i);
      pairs.push_back(read_[i]);
    }
    if (pairs.empty()) return;
    std::vector<masks::Unmasked> found = masks::unmask(bench_.store, bench_.ranges, pairs, method, bench_.budget);
    for (std::size_t i = 0; i < found.size(); ++i) pairs[i] = found[i].pair.value_or(CellPair{term::kZero, term::kOne});
    const Agreements again = bench_.fingerprint(pairs, so_far_.classes);
    for (std::size_t i = 0; i < found.size(); ++i) {
      if (again.of_pairs[i] != Agreement::agree) {
        if (found[i].pair || found[i].apart) unmasked_[indices[i]] = std::move(found[i]);
        continue;
      }
      agreements.of_pairs[indices[i]] = Agreement::agree;
      agreements.tested[indices[i]] = again.tested[i];
      read_[indices[i]] = pairs[i];
    }
    const bool bounded = agreements.log2_error_bound && again.log2_error_bound;
    agreements.log2_error_bound =
        bounded ? std::max(agreements.log2_error_bound, again.log2_error_bound) : std::nullopt;
  }

  /// A witness or the readings that working out the masks suggests, or else what the ladder finds.
  Outcome settle(std::size_t index) {
    const auto found = unmasked_.find(index);
    if (found != unmasked_.end() && found->second.apart) {
      const witness::Demand demand = literals::demand_for(bench_.store, pairs_[index], so_far_.readings, bench_.budget);
      const auto confirmed =
          witness::Separation::confirm(bench_.store, pairs_[index], demand, *found->second.apart, bench_.budget);
      if (confirmed) return *confirmed;
    }
    if (found != unmasked_.end() && found->second.pair && !is_open()) {
      if (auto more = ladder_.reread(*found->second.pair, so_far_.readings)) return *more;
    }
    return ladder_.settle(pairs_[index], read_[index], so_far_.readings);
  }

  void settle_disagreeing() {
    std::uint64_t searched = 0;
    for (std::size_t i = 0; i < pairs_.size() && !ended(); ++i) {
      if (result_.standings[i] == Standing::agrees) continue;
      // Setting up a search costs about as much as a thousand terms.
      if (is_open() && (searched += 1'000 + 16 * terms_in(pairs_[i])) > share(kSearchedTerms)) return;
      Outcome outcome = settle(i);
      if (std::holds_alternative<Agrees>(outcome)) result_.standings[i] = Standing::agrees;
      if (const auto* found = std::get_if<witness::Separation>(&outcome)) refute(i, *found);
      if (const auto* unsettled = std::get_if<Unsettled>(&outcome)) leave_open(i, unsettled->reason);
      if (auto* readings = std::get_if<literals::Readings>(&outcome))
        result_.readings = read_on(i + 1, std::move(*readings));
    }
  }

  /// Gathers the readings that the next classes need, such as the entries of a table, so that one restart serves all.
  literals::Readings read_on(std::size_t first, literals::Readings readings) {
    constexpr unsigned kPatience = 4;
    for (std::size_t i = first, idle = 0; i < pairs_.size() && idle < kPatience; ++i) {
      if (result_.standings[i] == Standing::agrees) continue;
      const CellPair read = literals::AsRead(bench_.store, readings, bench_.budget)(pairs_[i]);
      auto more = ladder_.proves_quickly(read) ? std::nullopt : ladder_.reread(pairs_[i], readings);
      idle = more ? 0 : idle + 1;
      if (more) readings = std::move(*more);
    }
    return readings;
  }

  void check_definedness() {
    for (std::size_t i = 0; i < pairs_.size() && !ended(); ++i) {
      if (result_.standings[i] != Standing::agrees) continue;
      if (const auto found = definedness_.check(pairs_[i], read_[i], so_far_.readings)) refute(i, *found);
    }
  }

  void leave_open(std::size_t index, const std::string& reason) {
    if (result_.standings[index] == Standing::agrees) result_.standings[index] = Standing::unsettled;
    if (!result_.open) result_.open = Open{index, reason};
  }

  void refute(std::size_t index, const witness::Separation& found) {
    const CellPair pair = pairs_[index];
    result_.standings[index] = Standing::differs;
    result_.refuted = Refuted{index,
                              found.inputs(),
                              found.reference_value(),
                              found.candidate_value(),
                              print::expression(bench_.store, pair.reference),
                              print::expression(bench_.store, pair.candidate),
                              print::difference(bench_.store, pair, bench_.budget)};
  }

  /// The verdict is known. A little more work makes the count of differing cells exact.
  void confirm_others() {
    std::vector<std::size_t> suspects;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      Standing& standing = result_.standings[i];
      if (standing == Standing::agrees && !definedness_.left_over(read_[i]).empty()) standing = Standing::unsettled;
      if (standing == Standing::suspected || standing == Standing::unsettled) suspects.push_back(i);
    }
    if (!suspects.empty() && bench_.store.weight() <= share(kConfirmingTerms)) confirm_at_one_point(suspects);
    std::uint64_t spent = 0;
    for (const std::size_t i : suspects) {
      if (result_.standings[i] == Standing::differs) continue;
      if ((spent += 2'000 + 16 * terms_in(pairs_[i])) > share(kConfirmingTerms)) return;
      const witness::Demand demand = literals::demand_for(bench_.store, pairs_[i], so_far_.readings, bench_.budget);
      if (witness::separate(bench_.store, pairs_[i], demand, bench_.search(20'000, false), bench_.budget)) {
        result_.standings[i] = Standing::differs;
      } else if (result_.standings[i] == Standing::suspected && ladder_.proves_quickly(read_[i]) &&
                 definedness_.left_over(read_[i]).empty()) {
        result_.standings[i] = Standing::agrees;
      }
    }
  }

  void confirm_at_one_point(std::span<const std::size_t> suspects) {
    std::vector<CellPair> pairs;
    std::vector<TermId> roots;
    for (const std::size_t i : suspects) {
      pairs.push_back(pairs_[i]);
      roots.insert(roots.end(), {pairs_[i].reference, pairs_[i].candidate});
    }
    const term::Cone cone(bench_.store, roots);
    std::vector<witness::LooseLiteral> loose;
    for (term::Cone::Position i = 0; i < cone.size(); ++i) {
      const auto value = bench_.store.literal_value(cone.term(i));
      if (!value || !std::isfinite(*value)) continue;
      // A possible mask needs the demands of a search of its own.
      if (*value <= literals::kMaskLimit) return;
      const auto literal = literals::Literal::of(bench_.store, cone.term(i));
      if (!literal.is_exact()) loose.push_back({cone.term(i), literal.radius()});
    }
    if (loose.size() > 8) return;
    const Inputs inputs = dense_inputs(bench_.store, cone, bench_.options.seed);
    const std::vector<bool> differs = witness::separated(bench_.store, pairs, inputs, loose, bench_.budget);
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      if (differs[i]) result_.standings[suspects[i]] = Standing::differs;
    }
  }

  std::span<const CellPair> pairs_;
  const SoFar& so_far_;
  Workbench bench_;
  Ladder ladder_;
  Definedness definedness_;
  std::vector<CellPair> read_;
  std::map<std::size_t, masks::Unmasked> unmasked_;  ///< of the masked pairs that still disagree
  BatchResult result_;
};

}  // namespace

BatchResult decide_batch(reduce::Batch& batch, const SoFar& so_far, const Options& options, const Budget& budget) {
  return BatchDecider(batch, so_far, options, budget).run();
}

}  // namespace kerneq::decide
