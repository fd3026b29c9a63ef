#include "decide/batch.h"

#include <array>
#include <map>

#include "decide/definedness.h"
#include "decide/ladder.h"
#include "decide/literals/demand.h"
#include "decide/masks/masks.h"
#include "decide/print/print.h"
#include "decide/witness/screen.h"

namespace kerneq::decide {
namespace {

using reduce::CellPair;

/// After a refutation, the terms that a whole check evaluates to confirm other classes as well.
constexpr std::uint64_t kConfirmingTerms = 400'000;
/// The terms that it searches for a witness once a class is open.
constexpr std::uint64_t kSearchedTerms = 20'000'000;

template <class Item>
std::vector<Item> without(const std::vector<Item>& items, const std::vector<bool>& is_dropped) {
  std::vector<Item> kept;
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (!is_dropped[i]) kept.push_back(items[i]);
  }
  return kept;
}

class BatchDecider {
 public:
  BatchDecider(reduce::Batch& batch, const SoFar& so_far, const Options& options, const Budget& budget)
      : written_(batch.pairs),
        so_far_(so_far),
        bench_(*batch.store, options, budget, so_far.readings),
        ladder_(bench_, optional_steps(), so_far.open),
        definedness_(bench_) {
    for (const CellPair pair : written_) read_.emplace_back(as_asked(bench_, pair));
    rewrite(bench_, read_, {Rewrite::decodings, Rewrite::finiteness});
    for (const Goal& goal : read_) pairs_.push_back(goal.pair());
  }

  BatchResult run() {
    const std::vector<bool> differs = refute_large();
    pairs_ = without(pairs_, differs);
    read_ = without(read_, differs);
    decide_rest();
    std::vector<Standing> standings;
    standings.reserve(differs.size());
    auto next = result_.standings.begin();
    for (const bool is_known : differs) standings.push_back(is_known ? Standing::differs : *next++);
    result_.standings = std::move(standings);
    result_.tally = bench_.total();
    return std::move(result_);
  }

 private:
  /// The pairs that are seen to differ without fingerprints. There are none unless the check is refuted.
  std::vector<bool> refute_large() {
    std::vector<bool> none(pairs_.size());
    if (bench_.store.weight() <= kLargeWeight && !bench_.options.eager) return none;
    std::vector<bool> differs = certainly_apart(pairs_);
    const auto first = static_cast<std::size_t>(std::find(differs.begin(), differs.end(), true) - differs.begin());
    if (first == differs.size() || so_far_.refuted) return differs;
    const auto found =
        ladder_.is_large(pairs_[first]) ? ladder_.refute_quickly(pairs_[first], so_far_.readings) : std::nullopt;
    if (found) report(first, *found);
    return found ? differs : none;
  }

  [[nodiscard]] std::vector<bool> certainly_apart(std::span<const CellPair> pairs) const {
    return witness::certainly_apart(bench_.store, pairs, {}, bench_.slack(), bench_.options.seed, bench_.budget);
  }

  void decide_rest() {
    if (so_far_.readings.size() != 0) {
      rewrite(bench_, read_, {Rewrite::folded_constants, Rewrite::finite_masks, Rewrite::readings});
    }
    std::vector<Tested> tested = Tested::of(bench_, read_, so_far_.classes);
    retest_unmasked(tested, Rewrite::masked_maxima);
    retest_unmasked(tested, Rewrite::masked_monomials);
    for (const Tested& one : tested) {
      result_.standings.push_back(one.agrees()                           ? Standing::agrees
                                  : one.agreement() == Agreement::differ ? Standing::suspected
                                                                         : Standing::unsettled);
    }
    settle_disagreeing();
    if (!ended()) check_definedness();
    for (std::size_t i = 0; i < pairs_.size() && !ended() && !is_open(); ++i) {
      if (!tested[i].agrees()) continue;
      if (const std::optional<Agrees> proof = ladder_.confirm(tested[i])) {
        bench_.tally.rely_on(*proof);
      } else {
        leave_open(i, "the two sides pass an identity test, but no proof was found and --strict asks for one");
      }
    }
    if (ended() && !result_.readings) confirm_others();
  }

  [[nodiscard]] std::uint64_t share(std::uint64_t total) const {
    return total * written_.size() / so_far_.classes + total / 256;
  }
  /// None where they could not improve the evidence, or would not last to read each node of the batch.
  [[nodiscard]] std::uint64_t optional_steps() const {
    constexpr std::uint64_t kStepsForANode = 24;
    const bool may_end = kStepsForANode * bench_.store.size() < kOptionalSteps;
    return so_far_.evidence == Evidence::proof && may_end ? share(kOptionalSteps) : 0;
  }
  [[nodiscard]] bool ended() const { return so_far_.refuted || result_.refuted || result_.readings; }
  [[nodiscard]] bool is_open() const { return so_far_.open || result_.open; }

  [[nodiscard]] std::uint64_t terms_in(CellPair pair) const {
    return term::Cone(bench_.store, std::array{pair.reference, pair.candidate}).size();
  }

  [[nodiscard]] bool may_be_masked(const Goal& goal) const {
    return masks::may_be_masked(bench_.store, goal.pair()) ||
           (goal.went_through(Rewrite::finite_masks) && guarded_exponentials(bench_, goal.pair()) != 0);
  }

  /// A pair that agrees once its masks are worked out goes on in that form.
  void retest_unmasked(std::vector<Tested>& tested, Rewrite method) {
    std::vector<std::size_t> indices;
    std::vector<Goal> goals;
    for (std::size_t i = 0; i < read_.size(); ++i) {
      if (tested[i].agrees() || !may_be_masked(read_[i])) continue;
      indices.push_back(i);
      goals.push_back(read_[i]);
    }
    rewrite(bench_, goals, {method});
    std::vector<std::size_t> changed;
    std::vector<Goal> unmasked;
    for (std::size_t i = 0; i < goals.size(); ++i) {
      if (goals[i].went_through(method) || goals[i].suspect() != nullptr)
        unmasked_.insert_or_assign(indices[i], goals[i]);
      if (!goals[i].went_through(method)) continue;
      changed.push_back(indices[i]);
      unmasked.push_back(goals[i]);
    }
    const std::vector<Tested> again = Tested::of(bench_, unmasked, so_far_.classes);
    for (std::size_t i = 0; i < again.size(); ++i) {
      if (!again[i].agrees()) continue;
      tested[changed[i]] = again[i];
      read_[changed[i]] = unmasked[i];
    }
  }

  /// A witness or the readings that working out the masks suggests, or else what the ladder finds.
  Outcome settle(std::size_t index) {
    const auto found = unmasked_.find(index);
    if (found != unmasked_.end() && found->second.suspect() != nullptr) {
      const witness::Demand demand = literals::demand_for(bench_.store, pairs_[index], so_far_.readings, bench_.budget);
      const auto confirmed =
          witness::Separation::confirm(bench_.store, pairs_[index], demand, *found->second.suspect(), bench_.budget);
      if (confirmed) return *confirmed;
    }
    if (found != unmasked_.end() && !found->second.has(read_[index].pair()) && !is_open()) {
      if (auto more = ladder_.reread(found->second.pair(), so_far_.readings)) return *more;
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
      if (const auto* proof = std::get_if<Agrees>(&outcome)) {
        bench_.tally.rely_on(*proof);
        result_.standings[i] = Standing::agrees;
      }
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
      if (!bench_.options.eager && ladder_.is_large(pairs_[i])) break;
      const CellPair read = literals::AsRead(bench_.store, readings, bench_.budget)(pairs_[i]);
      auto more = ladder_.prove_quickly(Goal(read)) ? std::nullopt : ladder_.reread(pairs_[i], readings);
      idle = more ? 0 : idle + 1;
      if (more) readings = std::move(*more);
    }
    return readings;
  }

  void check_definedness() {
    std::vector<CellPair> pairs;
    for (const Goal& goal : read_) pairs.push_back(goal.pair());
    definedness_.prepare(pairs);
    for (std::size_t i = 0; i < pairs_.size() && !ended(); ++i) {
      if (result_.standings[i] != Standing::agrees) continue;
      const Definedness::Finding finding = definedness_.check(pairs_[i], pairs[i], so_far_.readings);
      if (const auto* found = std::get_if<witness::Separation>(&finding)) refute(i, *found);
      if (const auto* doubt = std::get_if<Definedness::Doubt>(&finding)) leave_open(i, doubt->reason);
    }
  }

  void leave_open(std::size_t index, const std::string& reason) {
    if (result_.standings[index] == Standing::agrees) result_.standings[index] = Standing::unsettled;
    if (!result_.open) result_.open = Open{index, reason};
  }

  void refute(std::size_t index, const witness::Separation& found) {
    result_.standings[index] = Standing::differs;
    report(index, found);
  }

  void report(std::size_t index, const witness::Separation& found) {
    const CellPair pair = bench_.options.where_defined ? written_[index] : pairs_[index];
    ++bench_.tally.steps["a witness, confirmed by exact evaluation"];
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
    std::vector<CellPair> pairs;
    for (std::size_t i = 0; i < pairs_.size(); ++i) {
      Standing& standing = result_.standings[i];
      if (standing == Standing::agrees && !definedness_.is_plain(read_[i].pair())) standing = Standing::unsettled;
      if (standing != Standing::suspected && standing != Standing::unsettled) continue;
      suspects.push_back(i);
      pairs.push_back(pairs_[i]);
    }
    const std::vector<bool> differs = certainly_apart(pairs);
    for (std::size_t i = 0; i < suspects.size(); ++i) {
      if (differs[i]) result_.standings[suspects[i]] = Standing::differs;
    }
    // Right cells are suspected too, if they need a reading that no cell before the witness has needed.
    const auto suspected = std::ranges::find(result_.standings, Standing::suspected);
    if (suspected != result_.standings.end() && so_far_.readings.size() < kFewReadings) {
      result_.readings = ladder_.reread_quickly(pairs_[suspected - result_.standings.begin()], so_far_.readings);
      if (result_.readings) return;
    }
    std::uint64_t spent = 0;
    for (const std::size_t i : suspects) {
      if (result_.standings[i] == Standing::differs) continue;
      if ((spent += 2'000 + 16 * terms_in(pairs_[i])) > share(kConfirmingTerms)) return;
      const witness::Demand demand = literals::demand_for(bench_.store, pairs_[i], so_far_.readings, bench_.budget);
      if (witness::separate(bench_.store, pairs_[i], demand, bench_.search(20'000, false), bench_.budget)) {
        result_.standings[i] = Standing::differs;
      } else if (result_.standings[i] == Standing::suspected && ladder_.prove_quickly(read_[i]) &&
                 definedness_.is_plain(read_[i].pair())) {
        result_.standings[i] = Standing::agrees;
      }
    }
  }

  std::span<const CellPair> written_;
  const SoFar& so_far_;
  Workbench bench_;
  Ladder ladder_;
  Definedness definedness_;
  std::vector<CellPair> pairs_;  ///< with no literal read
  std::vector<Goal> read_;
  std::map<std::size_t, Goal> unmasked_;
  BatchResult result_;
};

}  // namespace

BatchResult decide_batch(reduce::Batch& batch, const SoFar& so_far, const Options& options, const Budget& budget) {
  return BatchDecider(batch, so_far, options, budget).run();
}

}  // namespace kerneq::decide
