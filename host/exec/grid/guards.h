// The guards of a template, compiled so that many CTAs can be tested at once.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "exec/grid/drift.h"

namespace kerneq::exec {

class Guards {
 public:
  Guards() = default;
  /// `wanted` are the drifts whose values `test` gives.
  Guards(const Drifts& drifts, std::span<const Drift> wanted);

  class Outcome {
   public:
    [[nodiscard]] bool passes(std::size_t cta) const { return passes_[cta] != 0; }
    /// `row` is one of `Guards::wanted_rows`.
    [[nodiscard]] std::int64_t value(std::size_t row, std::size_t cta) const {
      return values_[row * passes_.size() + cta];
    }

   private:
    friend class Guards;
    std::vector<std::uint8_t> passes_;
    std::vector<std::int64_t> values_;
    std::vector<Drifts::Interval> spans_;  ///< of the values of each atom's row
  };

  /// Gives the CTAs consecutive values of a turn, or with none of the ticket. All others are 0.
  struct Counter {
    std::int64_t first = 0;
    std::optional<std::uint32_t> turn;
  };

  /// Reuses the memory of `outcome`.
  void test(std::span<const Dim3> ctas, Outcome& outcome, std::optional<Counter> counter = {}) const;
  /// Whether every CTA that passes does so with any ticket below `count`, and with the same wanted values.
  [[nodiscard]] bool ignore_tickets(const Dim3& own, std::uint64_t count) const;

  [[nodiscard]] std::span<const std::size_t> wanted_rows() const { return wanted_rows_; }
  /// A measure of the work for one CTA.
  [[nodiscard]] std::size_t size() const { return rows_.size(); }

 private:
  /// The entries that matter, with each drift replaced by its row. Row 0 is no drift.
  std::vector<Drifts::Entry> rows_;
  std::vector<std::size_t> wanted_rows_;
  std::vector<bool> is_read_;  ///< by row: whether its values serve more than its own guard
};

}  // namespace kerneq::exec
