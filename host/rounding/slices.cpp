// The passes of `Analysis` that hold one value to a slice of its range.
#include <set>

#include "rounding/analysis.h"

namespace kerneq::rounding {
namespace {

constexpr std::uint64_t kSlicingWork = 30'000'000;
constexpr Position kNoInput = ~Position{0};
constexpr Position kSeveralInputs = kNoInput - 1;

/// For each node, the one input that it depends on.
std::vector<Position> sole_inputs(const Dag& dag) {
  std::vector<Position> inputs(dag.size(), kNoInput);
  for (const Position variable : dag.variables())
    inputs[variable] = dag[variable].is_real() ? variable : kSeveralInputs;
  for (Position position = 0; position < dag.size(); ++position) {
    for (const Position operand : dag[position].operands) {
      Position& own = inputs[position];
      if (inputs[operand] != kNoInput)
        own = own == kNoInput || own == inputs[operand] ? inputs[operand] : kSeveralInputs;
    }
  }
  return inputs;
}

/// Point `i` of `count + 1` from one end to the other. They crowd near 0, where functions bend and errors are small.
double cut(const Interval& range, int i, int count) {
  if (i == 0 || i == count) return i == 0 ? range.low : range.high;
  const double low = std::asinh(range.low);
  return std::clamp(std::sinh(low + (std::asinh(range.high) - low) * i / count), range.low, range.high);
}

void join(std::optional<Enclosures>& all, Enclosures one) {
  if (!all) {
    all = std::move(one);
    return;
  }
  for (std::size_t i = 0; i < one.size(); ++i) (*all)[i] = hull((*all)[i], one[i]);
}

}  // namespace

/// All inputs are sliced at once, which says something only of the nodes that depend on just one.
void Analysis::slice_inputs(Enclosures& known, std::uint64_t& work) const {
  const int count = static_cast<int>(std::min<std::uint64_t>(256, kSlicingWork / 4 / dag_.weight()));
  if (count < 2) return;
  work += count * dag_.weight();
  const std::vector<Position> inputs = sole_inputs(dag_);
  std::optional<Enclosures> all;
  for (int i = 0; i < count; ++i) {
    Enclosures slice = known;
    for (const Position variable : dag_.variables()) {
      const Interval& range = known[variable].exact;
      if (inputs[variable] == variable)
        slice[variable] = Enclosure::exactly({cut(range, i, count), cut(range, i + 1, count)});
    }
    if (!propagate(slice)) return;
    join(all, std::move(slice));
  }
  for (Position position = 0; all && position < dag_.size(); ++position) {
    if (inputs[position] < kSeveralInputs) known[position] = meet(known[position], (*all)[position]);
  }
}

/// Passes the upper end of a sum that is never negative down to what it is made of.
void Analysis::limit_addends(Position sum, Enclosures& known) const {
  std::vector<bool> is_limited(sum + 1);
  is_limited[sum] = true;
  const auto limit = [&](Position position, double size) {
    if (dag_[position].op == Op::constant || !(size < most(known[position].exact))) return;
    known[position].exact = prove::meet(known[position].exact, Interval{-size, size} * Interval::of(1 + 0x1p-40));
    is_limited[position] = true;
  };
  const auto limit_product = [&](Position x, Position y, double size) {
    if (dag_.bare(x) == dag_.bare(y)) {
      for (const Position factor : {x, y}) limit(factor, std::sqrt(size));
    } else {
      limit(x, size / least(known[y].exact));
      limit(y, size / least(known[x].exact));
    }
  };
  for (Position position = sum + 1; position-- > 0;) {
    const Node& node = dag_[position];
    const auto& in = node.operands;
    if (!is_limited[position] || in.empty()) continue;
    const double size = most(known[position].exact);
    const auto is_nonnegative = [&](std::size_t i) {
      if (node.op == Op::add) return known[in[i]].exact.nonnegative();
      return dag_.bare(in[i]) == dag_.bare(in[i ^ 1U]) || known[in[i]].exact.nonnegative();
    };
    if (node.op == Op::add || node.has_products()) {
      bool all = true;
      for (std::size_t i = 0; i < in.size(); ++i) all &= is_nonnegative(i);
      for (std::size_t i = 0; all && i < in.size(); i += node.op == Op::add ? 1 : 2)
        node.op == Op::add ? limit(in[i], size) : limit_product(in[i], in[i + 1], size);
    } else if (node.op == Op::multiply) {
      limit_product(in[0], in[1], size);
    } else if (node.op == Op::divide) {
      limit(in[0], size * most(known[in[1]].exact));
    } else if (node.op == Op::stamp || node.op == Op::abs || node.op == Op::negate) {
      limit(in[0], size);
    }
  }
}

void Analysis::slice_sum(Position sum, Enclosures& known, std::uint64_t& work) const {
  constexpr double kMostSlices = 48;
  const Interval range = known[sum].exact;
  const double octaves = std::log2(range.high) - std::log2(range.low);
  if (!range.positive() || !std::isfinite(octaves) || octaves < 1) return;
  const int count = static_cast<int>(std::min(2 * octaves, kMostSlices));
  work += count * dag_.weight();
  if (work > kSlicingWork) return;
  const auto end = [&](int i) { return i == count ? range.high : range.low * std::exp2(octaves * i / count); };
  std::optional<Enclosures> all;
  for (int i = 0; i < count; ++i) {
    Enclosures slice = known;
    slice[sum].exact = {end(i), end(i + 1)};
    limit_addends(sum, slice);
    if (propagate(slice)) join(all, std::move(slice));
  }
  for (Position position = 0; all && position < dag_.size(); ++position)
    known[position] = meet(known[position], (*all)[position]);
}

std::vector<Position> Analysis::divided_by() const {
  const std::vector<Position> inputs = sole_inputs(dag_);
  std::set<Position> sums;
  for (Position position = 0; position < dag_.size(); ++position) {
    if (dag_[position].op != Op::divide) continue;
    Position sum = dag_.bare(dag_[position].operands[1]);
    while (dag_[sum].op == Op::sqrt) sum = dag_.bare(dag_[sum].operands[0]);
    if (inputs[sum] == kSeveralInputs) sums.insert(sum);
  }
  return {sums.begin(), sums.end()};
}

Enclosures Analysis::everywhere() const {
  Enclosures known = start_;
  std::uint64_t work = 0;
  bool is_consistent = propagate(known);
  if (is_consistent) slice_inputs(known, work);
  is_consistent = is_consistent && propagate(known);
  for (const Position sum : divided_by()) {
    if (is_consistent) slice_sum(sum, known, work);
  }
  if (!is_consistent || !propagate(known)) std::ranges::fill(known, Enclosure{});
  return known;
}

}  // namespace kerneq::rounding
