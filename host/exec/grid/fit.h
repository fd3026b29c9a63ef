// Decides whether a CTA is an instance of a template, and finds its shifts.
//
// It is one if it passes the guards, and if all that it would read of earlier launches' results comes from the same
// cells of the same templates.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <vector>

#include "exec/grid/contents.h"
#include "exec/grid/guards.h"

namespace kerneq::exec {

class Fit {
 public:
  /// Where a column's shift comes from: a drift in bytes, or, with no drift, a `Link`.
  struct Source {
    Drift drift = Drift::none;
    unsigned element_bytes = 1;
  };
  /// A column that moves as a column of the instances that wrote what is read.
  struct Link {
    Column written;
    Column own;
  };
  /// By the column that reads, and the template that wrote.
  using Links = absl::flat_hash_map<std::pair<Column, const Template*>, std::vector<Link>>;
  struct Dependency {
    Range range;
    const Contents* contents;
    std::vector<Span> found;
  };

  Fit() = default;
  Fit(const Drifts& drifts, std::vector<Source> columns, std::vector<Dependency> dependencies, Links links);

  [[nodiscard]] std::size_t columns() const { return columns_.size(); }
  /// Measures of the work of `test` for one CTA, and of `find_shifts`.
  [[nodiscard]] std::size_t test_cost() const { return guards_.size(); }
  [[nodiscard]] std::size_t memory_cost() const { return spans_; }

  void test(std::span<const Dim3> ctas, Guards::Outcome& outcome) const { guards_.test(ctas, outcome); }
  [[nodiscard]] const Guards& guards() const { return guards_; }
  /// For a CTA that passed: fills in its shifts, or returns false if memory holds something else for it.
  [[nodiscard]] bool find_shifts(const Guards::Outcome& outcome, std::size_t cta,
                                 std::vector<std::int64_t>& shifts) const;

 private:
  [[nodiscard]] bool holds(const Dependency& dependency, std::vector<std::int64_t>& shifts) const;
  [[nodiscard]] bool holds_again(const Dependency& dependency, std::vector<std::int64_t>& shifts) const;

  Guards guards_;
  std::vector<Source> columns_;
  std::vector<Dependency> dependencies_;
  Links links_;
  std::size_t spans_ = 0;
  /// By a long dependency and its shift: the shifts that follow from it, or none if it fails.
  mutable absl::flat_hash_map<std::pair<std::size_t, std::int64_t>, std::vector<std::int64_t>> known_;
};

}  // namespace kerneq::exec
