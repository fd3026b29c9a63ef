// Walks the classes in waves of batches. A batch sees only what earlier waves found, so the result does not depend on
// the number of threads.
#include <cmath>

#include "decide/batch.h"
#include "decide/decide.h"

namespace kerneq::decide {
namespace {

/// Waves grow, so that an early finding saves work and a long check still fills every core.
constexpr std::size_t kRangesInFirstWave = 16;
constexpr std::size_t kMostRangesInWave = 1024;
/// A batch with its cone, its tape and its slots, for each unit of its store's weight. Rather too much than too little.
constexpr std::uint64_t kBytesPerWeight = 128;
/// Each pass but the last adds a reading.
constexpr unsigned kMaxPasses = 64;

/// One walk over all classes, under one set of readings.
class Pass {
 public:
  Pass(const reduce::Classes& classes, literals::Readings readings, const Options& options, const Budget& budget)
      : classes_(classes), options_(options), budget_(budget), so_far_{classes.size(), std::move(readings)} {}

  BatchResult run() {
    if (classes_.size() == 0) return {};
    reduce::Batch first = classes_.load(0, classes_.size());
    append(decide_batch(first, so_far_, options_, budget_));
    // The first batch shows about how many classes fit in one.
    const std::size_t range = (first.pairs.size() + 3) / 4;
    const std::uint64_t batch_bytes = kBytesPerWeight * first.store->weight();
    first = {};
    const std::size_t workers = std::clamp<std::uint64_t>(budget_.bytes_left() / batch_bytes, 1, budget_.threads());
    for (std::size_t ranges = kRangesInFirstWave; done() < classes_.size() && !total_.readings;
         ranges = std::min(4 * ranges, kMostRangesInWave)) {
      run_wave(range, ranges, workers);
    }
    return std::move(total_);
  }

 private:
  [[nodiscard]] std::size_t done() const { return total_.standings.size(); }

  /// At most `workers` batches are in memory at once.
  void run_wave(std::size_t range, std::size_t ranges, std::size_t workers) {
    const std::size_t start = done();
    std::vector<std::vector<BatchResult>> results(std::min(ranges, (classes_.size() - start + range - 1) / range));
    std::atomic<std::size_t> next = 0;
    budget_.parallel_for(std::min(workers, results.size()), [&](std::size_t /*worker*/) {
      for (std::size_t i = next++; i < results.size(); i = next++) {
        budget_.progress({"decide", start + i * range, classes_.size()});
        results[i] = run_range(start + i * range, std::min(start + (i + 1) * range, classes_.size()));
      }
    });
    for (auto& of_range : results) {
      for (BatchResult& result : of_range) append(std::move(result));
    }
  }

  [[nodiscard]] std::vector<BatchResult> run_range(std::size_t first, std::size_t last) const {
    std::vector<BatchResult> results;
    for (SoFar so_far = so_far_; first < last;) {
      reduce::Batch batch = classes_.load(first, last);
      first += batch.pairs.size();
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

  void append(BatchResult result) {
    if (total_.readings) return;
    advance(so_far_, result);
    total_.tally.add(result.tally);
    if (result.refuted && !total_.refuted) total_.refuted.emplace(std::move(*result.refuted)).index += done();
    if (result.open && !total_.open) total_.open.emplace(std::move(*result.open)).index += done();
    total_.readings = std::move(result.readings);
    total_.standings.insert(total_.standings.end(), result.standings.begin(), result.standings.end());
  }

  const reduce::Classes& classes_;
  const Options& options_;
  const Budget& budget_;
  SoFar so_far_;
  BatchResult total_;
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
  for (unsigned pass = 0; pass < kMaxPasses; ++pass) {
    BatchResult result = Pass(classes, readings, options, budget).run();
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
