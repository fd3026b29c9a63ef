// Tries a claim at one point: the two sides' terms against each other, and against runs of their PTX.
//
// Only what is certain counts. An interval that is wide or in doubt agrees with everything.
#pragma once

#include <optional>
#include <string>

#include "certify/certifier.h"
#include "certify/sample.h"

namespace kerneq::certify {

/// The verdict when the certifier contradicts the rest of the checker.
[[nodiscard]] Unknown disagreement(const std::string& what);

class Trial {
 public:
  struct Setting {
    const Claim& claim;
    Sides<exec::Machine*> machines;
    Grid grid;  ///< of the machine
    const Options& options;
    const Budget& budget;
  };

  /// All three must outlive the trial.
  Trial(const Setting& setting, const Sample& sample, const Point& point);

  [[nodiscard]] std::optional<Verdict> compare_terms() const;

  /// A cell that may differ by the sign of a zero, which only the machine can tell.
  [[nodiscard]] const Sample::Cell* cell_at_a_pole() const;

  struct Runs {
    std::optional<Verdict> verdict;
    bool is_complete = true;
    std::uint64_t instructions = 0;
  };
  /// Gives up once the two runs together have taken `most_instructions`.
  [[nodiscard]] Runs compare_with_machine(std::span<const Sample::Cell> cells, std::uint64_t most_instructions) const;
  /// The same for the point with each zero turned round, which the terms cannot tell from this one.
  [[nodiscard]] Runs compare_at_other_zeros(std::span<const Sample::Cell> cells, std::uint64_t most_instructions) const;

 private:
  struct Finding;
  [[nodiscard]] bool is_plain_as_read() const;
  [[nodiscard]] const Evaluation& exact() const;
  [[nodiscard]] Evaluation as_read(std::span<const Value> decisions) const;
  [[nodiscard]] Finding run(std::span<const Sample::Cell> cells, const Point& point,
                            std::uint64_t most_instructions) const;
  [[nodiscard]] bool differ(Sides<Value> values) const;
  [[nodiscard]] Verdict witness_of(const Finding& found, std::uint64_t most_instructions) const;

  const Setting& setting_;
  const Sample& sample_;
  const Point& point_;
  mutable std::optional<Evaluation> exact_;
  bool is_plain_;  ///< the sides agree as they are read, with no pole and no decision in doubt
};

}  // namespace kerneq::certify
