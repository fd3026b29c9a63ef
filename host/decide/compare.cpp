// Walks the classes in waves of batches. A batch sees only what earlier waves found, so the result does not depend on
// the number of threads.
#include "decide/batch.h"
#include "decide/decide.h"

namespace kerneq::decide {
namespace {

constexpr std::size_t kRangesInWave = 16;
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
    first = {};
    while (done() < classes_.size() && !total_.readings) run_wave(range);
    return std::move(total_);
  }

 private:
  [[nodiscard]] std::size_t done() const { return total_.standings.size(); }

  void run_wave(std::size_t range) {
    budget_.progress({"decide", done(), classes_.size()});
    const std::size_t start = done();
    std::vector<std::vector<BatchResult>> results(
        std::min(kRangesInWave, (classes_.size() - start + range - 1) / range));
    budget_.parallel_for(results.size(), [&](std::size_t i) {
      const std::size_t last = std::min(start + (i + 1) * range, classes_.size());
      SoFar so_far = so_far_;
      for (std::size_t next = start + i * range; next < last;) {
        reduce::Batch batch = classes_.load(next, last);
        next += batch.pairs.size();
        const BatchResult& result = results[i].emplace_back(decide_batch(batch, so_far, options_, budget_));
        if (result.readings) return;
        advance(so_far, result);
      }
    });
    for (auto& of_range : results) {
      for (BatchResult& result : of_range) append(std::move(result));
    }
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

}  // namespace

std::variant<Equivalent, Refuted, Open> compare(const reduce::Classes& classes, const Options& options,
                                                const Budget& budget, Notes& notes) {
  literals::Readings readings;
  for (unsigned pass = 0; pass < kMaxPasses; ++pass) {
    BatchResult result = Pass(classes, readings, options, budget).run();
    if (result.readings) {
      notes.modular_multiplications += result.tally.modular_multiplications;
      readings = std::move(*result.readings);
      continue;
    }
    for (std::string& assumption : readings.assumptions()) notes.assumptions.push_back(std::move(assumption));
    result.tally.write(notes);
    if (result.refuted) {
      result.refuted->standings = std::move(result.standings);
      return std::move(*result.refuted);
    }
    if (result.open) return std::move(*result.open);
    return result.tally.equivalent();
  }
  return Open{0, "too many different literals need a reading"};
}

}  // namespace kerneq::decide
