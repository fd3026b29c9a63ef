#include "decide/prove/negligible.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <limits>
#include <vector>

#include "decide/prove/estimates.h"
#include "decide/prove/substitution.h"
#include "term/cone.h"
#include "term/walk.h"

namespace kerneq::prove {
namespace {

using term::Op;
using term::TermId;

constexpr double kNoBound = std::numeric_limits<double>::infinity();

/// Of two relative errors in a row. Below `kHalfUlp`, the margin covers their product and a change of the base of
/// either.
double compounded(double first, double second) { return (first + second) * (1 + 0x1p-20); }

/// A comparison, a maximum or a minimum of a real and a constant other than 0.
struct Threshold {
  TermId node;
  TermId real;
  Interval constant;
  /// What the node is where the real is below the constant, and where it is above.
  std::array<TermId, 2> values;
};

std::optional<Threshold> threshold_at(const term::Store& store, Ranges& ranges, TermId node) {
  const Op op = store.op(node);
  if (op != Op::less && op != Op::less_equal && op != Op::max && op != Op::min) return std::nullopt;
  const term::Operands in = store.operands(node);
  for (const std::size_t side : {0U, 1U}) {
    const Interval constant = ranges.range(in[1 - side]);
    if (!is_narrow(constant) || !constant.nonzero()) continue;
    std::array values{term::kTrue, term::kFalse};
    if (op == Op::max || op == Op::min) values = {in[side], in[1 - side]};
    if (op == Op::max || (op != Op::min && side == 1)) std::swap(values[0], values[1]);
    return Threshold{node, in[side], constant, values};
  }
  return std::nullopt;
}

/// Regions that cover the part of `region` where the real is in `range`. An absolute value gives one for each sign.
std::vector<Region> confined(const term::Store& store, Ranges& ranges, Region region, TermId real, Interval range) {
  range = meet(range, region.contains(real) ? region.at(real) : ranges.range(real));
  if (range.low > range.high) return {};
  region[real] = range;
  const term::Operands in = store.operands(real);
  const Op op = store.op(real);
  if (op == Op::negate) return confined(store, ranges, region, in[0], -range);
  if (op == Op::abs) {
    std::vector<Region> both = confined(store, ranges, region, in[0], range);
    for (Region& other : confined(store, ranges, region, in[0], -range)) both.push_back(std::move(other));
    return both;
  }
  for (std::size_t side = 0; op == Op::multiply && side < 2; ++side) {
    if (store.op(in[side]) == Op::constant && ranges.range(in[side]).nonzero() && store.op(in[1 - side]) != op)
      return confined(store, ranges, region, in[1 - side], range / ranges.range(in[side]));
  }
  return {region};
}

std::vector<Region> beside(const term::Store& store, Ranges& ranges, const Region& region, const Threshold& threshold,
                           bool above) {
  const Interval range = above ? Interval{.low = threshold.constant.low} : Interval{.high = threshold.constant.high};
  return confined(store, ranges, region, threshold.real, range);
}

/// Drops the arms of selects that only stand in for the other arm past a threshold.
class WithoutThresholds {
 public:
  struct Near {
    TermId term;
    double error = 0;  ///< relative
  };

  WithoutThresholds(term::Store& store, Ranges& ranges, const Budget& budget)
      : store_(store), ranges_(ranges), budget_(budget) {}

  Near of(TermId root) {
    const auto finish = [&](TermId term) {
      budget_.poll();
      const Near near = rewritten(term);
      // What would magnify the error keeps its operands as they are.
      known_.emplace(term, near.error < kHalfUlp ? near : Near{term});
    };
    term::walk(
        store_, root, [&](TermId term) { return known_.contains(term); }, finish);
    return known(root);
  }

 private:
  [[nodiscard]] Near known(TermId term) const { return term.is_variable() ? Near{term} : known_.at(term); }

  Near rewritten(TermId term) {
    if (term.sort() != term::Sort::real || term.has(TermId::kNonFinite)) return {term};
    if (store_.op(term) == Op::select) {
      if (const std::optional<Near> arm = one_arm(term)) return *arm;
    }
    bool changed = false;
    term::for_each_node_operand(store_, term, [&](TermId operand) { changed |= known(operand).term != operand; });
    const double error = changed ? error_of(term) : kNoBound;
    if (error >= kHalfUlp) return {term};
    return {with_operands(store_, term, [&](TermId operand) { return known(operand).term; }), error};
  }

  std::optional<Near> one_arm(TermId select) {
    const term::Operands in = store_.operands(select);
    const std::optional<Threshold> threshold = threshold_at(store_, ranges_, in[0]);
    if (!threshold || ranges_.doubtful(select)) return std::nullopt;
    for (const bool above : {true, false}) {
      const bool holds = threshold->values[above ? 1 : 0] == term::kTrue;
      const Near dropped = known(in[holds ? 1 : 2]);
      const Near kept = known(in[holds ? 2 : 1]);
      double gap = 0;
      for (const Region& region : beside(store_, ranges_, {}, *threshold, above))
        gap = std::max(gap, Estimates(store_, ranges_, region).relative_gap(kept.term, dropped.term));
      if (gap < kHalfUlp) return Near{kept.term, std::max(kept.error, compounded(dropped.error, gap))};
    }
    return std::nullopt;
  }

  /// That which the operands' errors give a node.
  double error_of(TermId term) {
    const Op op = store_.op(term);
    const term::Operands in = store_.operands(term);
    if (op == Op::multiply || op == Op::divide) return compounded(known(in[0]).error, known(in[1]).error);
    if (op == Op::add) return error_of_sum(std::array{term::Run{in[0], term::kOne}, term::Run{in[1], term::kOne}});
    if (op == Op::sum) return error_of_sum(store_.runs(term));
    // Scaling an operand of any of these by 1 + e scales the result by no more.
    constexpr std::array kGentle{Op::negate, Op::abs, Op::sqrt, Op::tanh, Op::erf, Op::max, Op::min, Op::select};
    if (std::ranges::find(kGentle, op) == kGentle.end()) return kNoBound;
    double error = 0;
    for (const TermId operand : in) error = std::max(error, known(operand).error);
    return error;
  }

  /// Addends of one sign do not cancel.
  double error_of_sum(std::span<const term::Run> runs) {
    Interval addends{0, 0};
    double error = 0;
    for (const term::Run& run : runs) {
      for (std::uint32_t i = 0; i < run.count; ++i) {
        const Near left = known(run.left_at(i));
        const Near right = known(run.right_at(i));
        addends = hull(addends, ranges_.range(left.term) * ranges_.range(right.term));
        error = std::max(error, compounded(left.error, right.error));
      }
    }
    return addends.nonnegative() || addends.nonpositive() ? error : kNoBound;
  }

  term::Store& store_;
  Ranges& ranges_;
  const Budget& budget_;
  absl::flat_hash_map<TermId, Near> known_;
};

class ThresholdCases {
 public:
  ThresholdCases(term::Store& store, Ranges& ranges, absl::FunctionRef<bool(Sides)> are_equal, const Budget& budget)
      : store_(store), ranges_(ranges), are_equal_(are_equal), budget_(budget) {}

  /// A bound on the relative difference in the region, after at most `depth` splits.
  double gap(Sides sides, const Region& region, unsigned depth) {
    if (const double estimated = Estimates(store_, ranges_, region).relative_gap(sides[1], sides[0]);
        estimated < kHalfUlp) {
      return estimated;
    }
    if (are_equal_(sides)) return 0;
    const std::optional<Threshold> threshold = depth == 0 ? std::nullopt : unshared_threshold(sides);
    if (!threshold) return kNoBound;
    double worst = 0;
    for (const bool above : {true, false}) {
      Substitution given(store_, budget_, [&](TermId term) {
        return term == threshold->node ? std::optional(threshold->values[above ? 1 : 0]) : std::nullopt;
      });
      const Sides in_case{given.apply(sides[0]), given.apply(sides[1])};
      if (in_case[0].has(TermId::kNonFinite) || in_case[1].has(TermId::kNonFinite)) return kNoBound;
      for (const Region& part : beside(store_, ranges_, region, *threshold, above)) {
        worst = std::max(worst, gap(in_case, part, depth - 1));
        if (worst >= kHalfUlp) return kNoBound;
      }
    }
    return worst;
  }

 private:
  std::optional<Threshold> unshared_threshold(Sides sides) {
    const std::array cones{term::Cone(store_, {&sides[0], 1}), term::Cone(store_, {&sides[1], 1})};
    for (const std::size_t side : {1U, 0U}) {
      for (term::Cone::Position i = 0; i < cones[side].size(); ++i) {
        if (cones[1 - side].contains(cones[side].term(i))) continue;
        if (const auto threshold = threshold_at(store_, ranges_, cones[side].term(i))) return threshold;
      }
    }
    return std::nullopt;
  }

  term::Store& store_;
  Ranges& ranges_;
  absl::FunctionRef<bool(Sides)> are_equal_;
  const Budget& budget_;
};

}  // namespace

std::optional<double> negligible_difference(term::Store& store, Ranges& ranges, Sides sides,
                                            absl::FunctionRef<bool(Sides)> are_equal, const Budget& budget) {
  constexpr unsigned kMostSplits = 4;
  if (sides[0].sort() != term::Sort::real || sides[0].has(TermId::kNonFinite) || sides[1].has(TermId::kNonFinite))
    return std::nullopt;
  WithoutThresholds without(store, ranges, budget);
  const WithoutThresholds::Near first = without.of(sides[0]);
  const WithoutThresholds::Near second = without.of(sides[1]);
  const double rest = ThresholdCases(store, ranges, are_equal, budget).gap({first.term, second.term}, {}, kMostSplits);
  const double bound = compounded(first.error + second.error, rest);
  return bound < kHalfUlp ? std::optional(bound) : std::nullopt;
}

}  // namespace kerneq::prove
