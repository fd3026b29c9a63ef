// Gives each class to the templates' tapes or to the ladder, which takes them in waves of batches. A batch sees only
// what earlier waves found, so the result does not depend on the number of threads.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "decide/batch.h"
#include "decide/decide.h"
#include "decide/suspects.h"
#include "decide/tapes.h"

namespace kerneq::decide {
namespace {

/// Waves grow, so that an early finding saves work and a long check still fills every core.
constexpr std::size_t kRangesInFirstWave = 16;
constexpr std::size_t kMostRangesInWave = 1024;
/// A batch with its cone, its tape and its slots, for each unit of its store's weight. Rather too much than too little.
constexpr std::uint64_t kBytesPerWeight = 128;
/// Each pass but the last adds a reading.
constexpr unsigned kMaxPasses = 64;

/// Below this weight the ladder is about as quick as tapes, and may find a proof.
constexpr double kWeightThatPaysForTapes = 1 << 23;
/// The lightest classes go to the ladder first, which finds most readings before a tape has been run without them.
constexpr std::size_t kMostSamples = 8;
constexpr double kWeightOfSamples = 1 << 17;
constexpr double kShareOfSamples = 1.0 / 1024;  ///< of the weight of all, if that is more

using Indices = std::vector<std::size_t>;

/// One walk over all classes, under one set of readings.
class Pass {
 public:
  /// `families` are those of all the classes. If it leaves them there, they will serve the next pass.
  Pass(const reduce::Classes& classes, std::vector<reduce::Family>& families, literals::Readings readings,
       const Options& options, const Budget& budget)
      : classes_(classes),
        families_(families),
        options_(options),
        budget_(budget),
        so_far_{classes.size(), std::move(readings)} {
    total_.standings.resize(classes.size(), Standing::unsettled);
  }

  BatchResult run() {
    Indices rest(classes_.size());
    std::iota(rest.begin(), rest.end(), 0);
    if (options_.tapes && !options_.strict) use_tapes(rest);
    climb(rest);
    return std::move(total_);
  }

 private:
  /// Leaves in `all` the classes that tapes say nothing about.
  void use_tapes(Indices& all) {
    if (families_.empty()) families_ = classes_.families(all, options_.eager ? 0 : kWeightThatPaysForTapes);
    if (families_.empty()) return;
    is_taken_.resize(all.size());
    weights_.resize(all.size());
    for (const reduce::Family& family : families_) {
      for (const reduce::Family::Member& member : family.members) weights_[member.place] += member.weight;
    }
    if (!options_.eager) climb(take_samples(all, kMostSamples, weight_of_samples()));
    if (total_.readings) return;

    auto [suspects, named_dots] = test(std::exchange(families_, {}), all, true);
    lightest_first(suspects);
    // If the lightest is plainly wrong then most may be, and those need no second test.
    const bool is_wrong = !suspects.empty() && is_plainly_wrong(classes_, suspects.front(), options_, budget_);
    Indices differing;
    if (is_wrong) {
      const std::size_t lightest = suspects.front();
      suspects.erase(suspects.begin());
      differing = take_differing(suspects);
      differing.insert(differing.begin(), lightest);
    }
    if (reread(suspects, named_dots)) return;
    if (named_dots && !suspects.empty()) suspects = test(classes_.families(suspects, 0), suspects, false).first;
    climb_until_refuted(differing);
    climb_until_refuted(suspects);
    if (so_far_.refuted && !total_.readings) {
      if (!is_wrong) differing = take_differing(suspects);
      for (const std::size_t index : differing) total_.standings[index] = Standing::differs;
      climb(take_samples(suspects, suspects.size(), kWeightThatPaysForTapes));
    }
    for (const Indices* left : {&differing, &suspects}) {
      for (const std::size_t index : *left) is_taken_[index] = true;
    }
    std::erase_if(all, [&](std::size_t index) { return is_taken_[index]; });
  }

  Indices take_differing(Indices& suspects) const {
    Indices differing = certainly_differing(classes_, suspects, options_, budget_);
    std::ranges::sort(differing);
    std::erase_if(suspects, [&](std::size_t index) { return std::ranges::binary_search(differing, index); });
    return differing;
  }

  /// Returns whether the first needs more readings, with which the check must start again.
  bool reread(const Indices& suspects, bool named_dots) {
    if (suspects.empty() || (so_far_.refuted && so_far_.readings.size() >= kFewReadings)) return false;
    total_.readings = readings_for(classes_, suspects.front(), so_far_.readings, named_dots, options_, budget_);
    return total_.readings.has_value();
  }

  /// One witness is enough, and the others need not be expanded. They stay in `suspects`.
  void climb_until_refuted(Indices& suspects) {
    lightest_first(suspects);
    std::size_t done = 0;
    for (std::size_t count = 1; done < suspects.size() && !so_far_.refuted; count *= 4) {
      const std::span some = std::span(suspects).subspan(done, std::min(count, suspects.size() - done));
      std::ranges::sort(some);
      climb(some);
      for (const std::size_t index : some) is_taken_[index] = true;
      done += some.size();
    }
    suspects.erase(suspects.begin(), suspects.begin() + static_cast<std::ptrdiff_t>(done));
  }

  [[nodiscard]] double weight_of_samples() const {
    return std::max(kWeightOfSamples, kShareOfSamples * std::reduce(weights_.begin(), weights_.end()));
  }

  void lightest_first(Indices& indices) const {
    std::ranges::stable_sort(indices, {}, [&](std::size_t index) { return weights_[index]; });
  }

  Indices take_samples(Indices indices, std::size_t most, double most_weight) {
    std::erase_if(indices, [&](std::size_t index) { return weights_[index] == 0; });
    lightest_first(indices);
    std::size_t count = 0;
    for (double weight = 0; count < std::min(indices.size(), most); ++count) {
      if ((weight += weights_[indices[count]]) > most_weight) break;
      is_taken_[indices[count]] = true;
    }
    indices.resize(count);
    return indices;
  }

  /// Returns the classes whose fingerprints differ, and whether that may be for want of true dot products.
  std::pair<Indices, bool> test(std::vector<reduce::Family> families, const Indices& indices, bool may_name_dots) {
    // A pair may be tested twice here, and twice by the ladder.
    const TapeRequest request{indices.size(), 4 * classes_.size(), may_name_dots};
    TapeResults results = test_on_tapes(std::move(families), so_far_.readings, request, options_, budget_);
    Indices suspects;
    for (std::size_t place = 0; place < indices.size(); ++place) {
      const std::size_t index = indices[place];
      if (is_taken_[index]) continue;
      if (results.agreements[place] == eval::Agreement::differ) {
        total_.standings[index] = Standing::suspected;
        suspects.push_back(index);
      } else if (results.agreements[place] == eval::Agreement::agree) {
        total_.standings[index] = Standing::agrees;
        is_taken_[index] = true;
        ++results.tally.proofs;
      }
    }
    if (results.tally.proofs != 0) {
      results.tally.rely_on_test(results.log2_error_bound);
      results.tally.steps["an identity test on the templates' tapes"] = results.tally.proofs;
    }
    append({}, {.tally = std::move(results.tally)});
    return {std::move(suspects), results.named_dots};
  }

  void climb(std::span<const std::size_t> indices) {
    if (indices.empty() || total_.readings) return;
    reduce::Batch first = classes_.load(indices);
    append(indices, decide_batch(first, so_far_, options_, budget_));
    // The first batch shows about how many classes fit in one.
    const std::size_t range = (first.pairs.size() + 3) / 4;
    const std::uint64_t batch_bytes = kBytesPerWeight * first.store->weight();
    std::size_t done = first.pairs.size();
    first = {};
    const std::size_t workers = std::clamp<std::uint64_t>(budget_.bytes_left() / batch_bytes, 1, budget_.threads());
    for (std::size_t ranges = kRangesInFirstWave; done < indices.size() && !total_.readings;
         ranges = std::min(4 * ranges, kMostRangesInWave)) {
      const std::size_t count = std::min(range * ranges, indices.size() - done);
      run_wave(indices.subspan(done, count), range, workers);
      done += count;
    }
  }

  /// At most `workers` batches are in memory at once.
  void run_wave(std::span<const std::size_t> indices, std::size_t range, std::size_t workers) {
    std::vector<std::vector<BatchResult>> results((indices.size() + range - 1) / range);
    std::atomic<std::size_t> next = 0;
    budget_.parallel_for(std::min(workers, results.size()), [&](std::size_t /*worker*/) {
      for (std::size_t i = next++; i < results.size(); i = next++) {
        budget_.progress({"decide", done_ + i * range, classes_.size()});
        results[i] = run_range(indices.subspan(i * range, std::min(range, indices.size() - i * range)));
      }
    });
    for (auto& of_range : results) {
      for (BatchResult& result : of_range) {
        const std::size_t count = result.standings.size();
        append(indices, std::move(result));
        indices = indices.subspan(count);
      }
    }
  }

  [[nodiscard]] std::vector<BatchResult> run_range(std::span<const std::size_t> indices) const {
    std::vector<BatchResult> results;
    for (SoFar so_far = so_far_; !indices.empty();) {
      reduce::Batch batch = classes_.load(indices);
      indices = indices.subspan(batch.pairs.size());
      if (results.emplace_back(decide_batch(batch, so_far, options_, budget_)).readings) break;
      advance(so_far, results.back());
    }
    return results;
  }

  static void advance(SoFar& so_far, const BatchResult& result) {
    so_far.refuted |= result.refuted.has_value();
    so_far.open |= result.open.has_value();
    if (result.tally.evidence != Evidence::proof) so_far.evidence = result.tally.evidence;
  }

  /// `result` is for the first of `indices`.
  void append(std::span<const std::size_t> indices, BatchResult result) {
    if (total_.readings) return;
    advance(so_far_, result);
    total_.tally.add(result.tally);
    if (result.refuted) result.refuted->index = indices[result.refuted->index];
    if (result.open) result.open->index = indices[result.open->index];
    if (!total_.refuted) total_.refuted = std::move(result.refuted);
    if (!total_.open) total_.open = std::move(result.open);
    total_.readings = std::move(result.readings);
    for (std::size_t i = 0; i < result.standings.size(); ++i) total_.standings[indices[i]] = result.standings[i];
    done_ += result.standings.size();
  }

  const reduce::Classes& classes_;
  std::vector<reduce::Family>& families_;
  const Options& options_;
  const Budget& budget_;
  SoFar so_far_;
  BatchResult total_;
  std::size_t done_ = 0;  ///< by the ladder
  // By class, where tapes are used.
  std::vector<double> weights_;
  std::vector<bool> is_taken_;
};

Proof with_readings(Proof proof, const literals::Readings& readings, const Budget& budget) {
  for (const auto& [literal, number] : readings.values(budget))
    proof.readings.push_back({literal.format, literal.magnitude, number});
  const literals::Masking& masking = readings.masking();
  for (const literals::Literal mask : masking.literals)
    proof.readings.push_back({mask.format, -mask.magnitude, -std::numeric_limits<Number>::infinity()});
  if (std::isfinite(masking.size)) proof.input_size = masking.size;
  return proof;
}

}  // namespace

std::variant<Proof, Refuted, Open> compare(const reduce::Classes& classes, const Options& options, const Budget& budget,
                                           Notes& notes) {
  literals::Readings readings;
  std::vector<reduce::Family> families;
  for (unsigned pass = 0; pass < kMaxPasses; ++pass) {
    BatchResult result = Pass(classes, families, readings, options, budget).run();
    if (result.readings) {
      notes.modular_multiplications += result.tally.modular_multiplications;
      readings = std::move(*result.readings);
      continue;
    }
    for (std::string& assumption : readings.assumptions()) notes.assumptions.push_back(std::move(assumption));
    result.tally.write(notes, {"class of cells", "classes of cells"});
    if (result.refuted) {
      result.refuted->standings = std::move(result.standings);
      return std::move(*result.refuted);
    }
    if (result.open) return std::move(*result.open);
    if (result.tally.proofs != classes.size()) return Open{0, "a class has no proof, which is a fault of kerneq"};
    return with_readings(result.tally.proof(), readings, budget);
  }
  return Open{0, "too many different literals need a reading"};
}

}  // namespace kerneq::decide
