// Compares the fingerprints of pairs.
//
// Conditions and most functions are only hashed, so sides whose fingerprints differ may be equal all the same.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "decide/fingerprint/fingerprint.h"
#include "decide/rewrites.h"

namespace kerneq::decide {

/// What the fingerprints of a goal showed. Only a test makes one.
class Tested {
 public:
  /// Tests those that disagree once more, with their powers, roots and branches rewritten. `total_pairs` is over the
  /// whole check.
  [[nodiscard]] static std::vector<Tested> of(Workbench& bench, std::span<const Goal> goals, std::uint64_t total_pairs);
  [[nodiscard]] static Tested of(Workbench& bench, const Goal& goal) { return of(bench, {&goal, 1}, 1).front(); }

  /// In the form that was tested last.
  [[nodiscard]] const Goal& goal() const { return goal_; }
  [[nodiscard]] Agreement agreement() const { return agreement_; }
  [[nodiscard]] bool agrees() const { return agreement_ == Agreement::agree; }
  /// As in `Fingerprints`.
  [[nodiscard]] std::optional<double> log2_error_bound() const { return log2_error_bound_; }

 private:
  explicit Tested(Goal goal) : goal_(std::move(goal)) {}
  [[nodiscard]] static std::vector<Tested> once(Workbench& bench, std::span<const Goal> goals,
                                                const FingerprintRequest& request);

  Goal goal_;
  Agreement agreement_ = Agreement::agree;
  std::optional<double> log2_error_bound_;
};

}  // namespace kerneq::decide
