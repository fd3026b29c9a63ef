// Evaluates terms at real points in doubles, each with a bound on its error: the lane that can order values.
//
// Residues know nothing of which branch is taken, or of how large a difference is. This does, at a few nanoseconds a
// node, with no loop unrolled and no run expanded. Its bounds trust the C library to within 2^-48, so it may choose a
// witness and count cells, and no verdict rests on it alone.
#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/functional/function_ref.h>

#include <array>
#include <bit>
#include <cstdint>
#include <functional>
#include <optional>

#include "base/budget.h"
#include "term/rolled.h"

namespace kerneq::eval {

/// The true value is within `radius` of `middle`. An infinite radius says nothing, not even that the value is finite,
/// and the middle is then what plain doubles give. A word or a truth value keeps its bits in the middle.
struct Approximation {
  double middle;
  double radius;

  [[nodiscard]] bool is_exact() const { return radius == 0; }
  [[nodiscard]] std::uint64_t bits() const { return std::bit_cast<std::uint64_t>(middle); }
};

/// The sign of x - y, for reals that are not NaN. None unless it is certain.
[[nodiscard]] std::optional<int> order(Approximation x, Approximation y);

class Approximator {
 public:
  /// How far from its value a finite literal may be taken to lie.
  using Slack = std::function<double(term::TermId literal)>;
  /// The finite value of each element of each symbolic tensor.
  using Point = absl::FunctionRef<double(std::size_t tensor, std::int64_t element)>;
  using Watch = absl::FunctionRef<void(term::TermId node, Approximation value)>;

  /// The cone is unmarked, and in a store like that of a `reduce::Batch` unless there are `shifts`: see `RolledValues`.
  Approximator(const term::RolledCone& cone, const Slack& slack, const Budget& budget,
               std::span<const std::int64_t> shifts = {});

  /// Promises that the runs until the next call are at one point, in which elements that far apart are equal. Dot
  /// products that are then equal are made only once.
  void repeat_every(std::int64_t period);
  void run(Point point);
  /// The same, and shows `watch` each node in each turn.
  void run(Point point, Watch watch);
  /// Of a root, after a run at that point; or during one, of an operand of the node that is shown.
  [[nodiscard]] Approximation value(term::TermId root, Point point) const;

 private:
  struct Operation;

  const term::Store& store_;
  const Budget& budget_;
  term::RolledValues<Approximation> values_;
  absl::flat_hash_map<term::TermId, Approximation> constants_;
  std::vector<std::int64_t> sizes_;  ///< by tensor
  std::int64_t period_ = 0;
  /// By the tensors, the first elements and the steps within the period, and the length.
  absl::flat_hash_map<std::array<std::uint64_t, 2>, Approximation> dot_products_;
};

}  // namespace kerneq::eval
